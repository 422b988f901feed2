#include "tests/simulation/world/nats_server.h"

#include "base/text/text.h"
#include "tests/simulation/world/jetstream_server.h"
#include "tests/simulation/world/world.h"

namespace bulkhead::simulation {

bool SubjectMatches(std::string_view pattern, std::string_view subject) {
  while (!pattern.empty() && !subject.empty()) {
    const auto [wanted, more_wanted] = Cut(pattern, '.');
    const auto [token, rest] = Cut(subject, '.');
    if (wanted == ">") return true;
    if (wanted != "*" && wanted != token) return false;
    pattern = more_wanted;
    subject = rest;
  }
  return pattern.empty() && subject.empty();
}

NatsServer::NatsServer() : jetstream_(std::make_unique<JetStreamServer>(*this)) {}
NatsServer::~NatsServer() = default;

std::shared_ptr<NatsServer::Session> NatsServer::Accept(const std::string& host) {
  if (down.Strikes() || TheWorld().network.at(host).cut_from_nats.Strikes()) return nullptr;
  return sessions_.emplace_back(new Session{host});
}

void NatsServer::Close(Session& session) {
  session.closed.Set();
  std::erase_if(sessions_, [&](const auto& each) { return each.get() == &session; });
}

void NatsServer::Receive(NatsMessage message) {
  if (down.active()) return;
  TheWorld().history.Trace(message.subject);
  const bool heard = Route(message.subject, message);
  if (!jetstream_->Take(message) && !heard && !message.reply_to.empty())
    Route(message.reply_to, {.subject = message.reply_to, .headers = {{"Status", "503"}}});
}

bool NatsServer::Route(std::string_view subject, const NatsMessage& message) {
  bool heard = false;
  for (const std::shared_ptr<Session>& session : sessions_) {
    for (const auto& [subscription, pattern] : session->interests) {
      if (!SubjectMatches(pattern, subject)) continue;
      heard = true;
      session->down.Send([session, subscription, message] {
        if (!session->closed.is_set()) session->deliver(subscription, message);
      });
    }
  }
  return heard;
}

void NatsServer::Disconnect(const std::string& host) {
  for (const std::shared_ptr<Session>& session : std::list(sessions_)) {
    if (session->host == host) Close(*session);
  }
}

void NatsServer::Crash() {
  for (const auto& session : std::exchange(sessions_, {})) session->closed.Set();
  jetstream_->ForgetConsumers();
}

}  // namespace bulkhead::simulation
