// In place of base/clients/nats.cc. The URL names the client's own host.
#include "base/clients/nats.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/http/message.h"
#include "tests/simulation/world/world.h"

namespace bulkhead {

using simulation::NatsServer;
using simulation::TheWorld;
using simulation::Wire;

struct Nats::State {
  struct Interest {
    std::string subject;
    Handler handler;
  };

  explicit State(std::string own) : host(std::move(own)) { tasks.Spawn(StayConnected()); }
  ~State() {
    if (session) TheWorld().nats.Close(*session);
  }

  Task<> StayConnected() {
    for (;;) {
      while (!(session = TheWorld().nats.Accept(host))) co_await Sleep(60ms);
      session->deliver = [this](uint64_t id, NatsMessage message) {
        if (interests.contains(id)) interests[id].handler(std::move(message));
      };
      for (const auto& [id, interest] : interests) session->interests[id] = interest.subject;
      ++generation;
      changed.Notify();

      co_await session->closed.Wait();
      co_await Sleep(
          TheWorld().chance.Between(0s, 4s));  // Until enough pings have gone unanswered.
      session.reset();
      changed.Notify();
      const Error error(Code::kUnavailable, "the connection to NATS was lost");
      for (const auto& [inbox, reply] : requests) reply->Reject(std::make_exception_ptr(error));
    }
  }

  void Send(std::function<void()> arrive, Wire::Loss loss) const {
    if (session && !session->closed.is_set()) session->up.Send(std::move(arrive), loss);
  }

  const std::string host;
  const std::string refusal;
  std::shared_ptr<NatsServer::Session> session;
  uint64_t generation = 0;
  uint64_t next_id = 0;
  Signal changed;
  std::map<uint64_t, Interest> interests;
  std::map<std::string, Promise<NatsMessage>*> requests;
  TaskSet tasks;
};

Nats::Nats(const std::string& url, std::string inbox_prefix)
    : Nats(ServerAccess{url}, std::move(inbox_prefix)) {}

Nats::Nats(const ServerAccess& server, std::string inbox_prefix)
    : state_(std::make_shared<State>(Url::Parse(server.url, "nats", 4222).endpoint.host)),
      inbox_prefix_(std::move(inbox_prefix)),
      reply_prefix_(NewInbox()),
      replies_(Subscribe(reply_prefix_ + ".*", [this](NatsMessage reply) {
        const auto found = state_->requests.find(reply.subject);
        if (found != state_->requests.end()) found->second->Resolve(std::move(reply));
      })) {}

Nats::~Nats() = default;

bool Nats::connected() const { return state_->session != nullptr; }
uint64_t Nats::generation() const { return state_->generation; }
size_t Nats::max_payload() const { return 1 << 20; }
const std::string& Nats::own_host() const { return state_->host; }
const std::string& Nats::refusal() const { return state_->refusal; }
std::string Nats::NewInbox() const { return Format("{}.{}", inbox_prefix_, RandomHex(4)); }

Task<> Nats::WaitUntilConnected() {
  while (!connected()) co_await state_->changed.Wait();
}

Task<> Nats::WaitUntilLost(uint64_t generation) {
  while (connected() && state_->generation == generation) co_await state_->changed.Wait();
}

// A result is lost only with its connection, which takes the acknowledgement after it along.
void Nats::Publish(NatsMessage message) {
  const bool result = message.subject.starts_with("bulkhead.results.");
  state_->Send(
      [message = std::move(message)]() mutable { TheWorld().nats.Receive(std::move(message)); },
      result ? Wire::Loss::kNever : Wire::Loss::kPossible);
}

Task<NatsMessage> Nats::Request(NatsMessage message, Duration timeout) {
  if (!connected()) Fail(Code::kUnavailable, "NATS is not reachable");
  const std::string subject = message.subject;
  const std::string inbox = message.reply_to = Format("{}.{}", reply_prefix_, state_->next_id++);
  Promise<NatsMessage> promise;
  state_->requests[inbox] = &promise;
  const Defer forget([&] { state_->requests.erase(inbox); });
  Publish(std::move(message));
  NatsMessage reply = co_await WithDeadline(timeout, "a NATS request", promise.Take());
  if (reply.headers.contains("Status"))
    Fail(Code::kUnavailable, "nothing answers on the NATS subject {}", subject);
  co_return reply;
}

Nats::Subscription Nats::Subscribe(std::string subject, Handler handler, std::string group) {
  if (!group.empty()) TheWorld().Fail("the simulated NATS has no queue groups");
  const uint64_t id = state_->next_id++;
  state_->interests[id] = {subject, std::move(handler)};
  state_->Send([session = state_->session, id, subject] { session->interests[id] = subject; },
               Wire::Loss::kNever);
  return {state_, id};
}

Nats::Subscription::~Subscription() {
  if (!state_) return;
  state_->interests.erase(id_);
  state_->Send([session = state_->session, id = id_] { session->interests.erase(id); },
               Wire::Loss::kNever);
}

}  // namespace bulkhead
