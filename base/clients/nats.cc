#include "base/clients/nats.h"

#include <unordered_map>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/bytes.h"
#include "base/clients/nats_dialer.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// A server that has gone silent is left within 4 s, before its peers have elected new leaders.
constexpr Duration kPingInterval = 1s;
constexpr int kMostUnansweredPings = 3;

}  // namespace

struct Nats::State {
  struct Interest {
    std::string command;  // That subscribes.
    Handler handler;
  };

  explicit State(const ServerAccess& server) : dialer(server) { tasks.Spawn(StayConnected()); }

  Task<> StayConnected() {
    for (size_t failures = 1;; ++failures) {
      std::optional<std::unique_ptr<NatsChannel>> channel;
      std::optional<Error> error = co_await Failure(StoreResult(dialer.Dial(), channel));
      if (!error) error = co_await Failure(Use(**channel));
      channel.reset();
      if (!error->transient()) refusal = error->what();
      if (failures % dialer.servers() != 0) continue;
      co_await Sleep(refusal.empty() ? 50ms + static_cast<int>(RandomNumber() % 20) * 1ms : 500ms);
    }
  }

  // Ends only by failing.
  Task<> Use(NatsChannel& channel) {
    max_payload = channel.max_payload;
    own_host = channel.own_host;
    refusal.clear();
    outgoing.clear();
    for (const auto& [id, interest] : interests) outgoing += interest->command;
    connected = true;
    changed.Notify();
    if (++generation > 1) LogInfo("NATS is back");

    const auto error =
        co_await Failure(Race(Read(channel.input), Write(*channel.stream), KeepPinging()));
    connected = false;
    changed.Notify();
    LogWarning("lost the connection to NATS", {{"error", error->what()}});
    const Error lost(Code::kUnavailable, "the connection to NATS was lost");
    for (const auto& [id, reply] : requests) reply->Reject(std::make_exception_ptr(lost));
    throw Error(*error);
  }

  Task<> Read(BufferedReader& input) {
    do {
      unanswered_pings = 0;
      while (std::optional<NatsOperation> operation = ParseOperation(input.buffered())) {
        input.Consume(operation->size);
        Obey(*operation);
      }
    } while (co_await input.Fill());
    Fail(Code::kUnavailable, "the server hung up");
  }

  void Obey(NatsOperation& operation) {
    using enum NatsOperation::Kind;
    const std::string& text = operation.message.data;
    if (operation.kind == kMessage) {
      const auto found = interests.find(operation.subscription);
      if (found == interests.end()) return;
      const std::shared_ptr<Interest> interest = found->second;  // Its handler may unsubscribe.
      interest->handler(std::move(operation.message));
    } else if (operation.kind == kPing) {
      Outgoing() += "PONG\r\n";
    } else if (operation.kind == kInfo) {
      dialer.NoteCluster(text);
    } else if (operation.kind == kError) {
      // After any other, the server hangs up.
      const bool passes = text.starts_with("'Permissions Violation") || text == "'Invalid Subject'";
      if (!passes) Fail(Code::kUnauthenticated, "the server says {}", text);
      LogWarning("NATS refused a subject", {{"error", text}});
    }
  }

  Task<> Write(Stream& stream) {
    for (;;) {
      while (outgoing.empty()) co_await filled.Wait();
      co_await Yield();
      co_await stream.Write(std::exchange(outgoing, {}));
    }
  }

  Task<> KeepPinging() {
    for (;; Outgoing() += "PING\r\n") {
      co_await Sleep(kPingInterval);
      if (++unanswered_pings > kMostUnansweredPings) Fail(Code::kTimedOut, "the server is silent");
      if (outgoing.size() > 64_MiB) Fail(Code::kTimedOut, "the server has stopped reading");
    }
  }

  std::string& Outgoing() {
    filled.Notify();
    return outgoing;
  }

  NatsDialer dialer;
  bool connected = false;
  uint64_t generation = 0;
  size_t max_payload = 0;
  std::string own_host;
  std::string refusal;
  Signal changed;

  std::string outgoing;
  Signal filled;
  int unanswered_pings = 0;
  uint64_t next_id = 1;
  std::map<uint64_t, std::shared_ptr<Interest>> interests;
  std::unordered_map<uint64_t, Promise<NatsMessage>*> requests;
  TaskSet tasks;
};

Nats::Nats(const std::string& url, std::string inbox_prefix)
    : Nats(ServerAccess{url}, std::move(inbox_prefix)) {}

Nats::Nats(const ServerAccess& server, std::string inbox_prefix)
    : state_(std::make_shared<State>(server)),
      inbox_prefix_(std::move(inbox_prefix)),
      reply_prefix_(NewInbox() + '.'),
      replies_(Subscribe(reply_prefix_ + '*', [this](NatsMessage reply) {
        const std::string_view id = std::string_view(reply.subject).substr(reply_prefix_.size());
        const auto found = state_->requests.find(ParseNumber<uint64_t>(id).value_or(0));
        if (found != state_->requests.end()) found->second->Resolve(std::move(reply));
      })) {}

Nats::~Nats() = default;

bool Nats::connected() const { return state_->connected; }
uint64_t Nats::generation() const { return state_->generation; }
size_t Nats::max_payload() const { return state_->max_payload; }
const std::string& Nats::own_host() const { return state_->own_host; }
const std::string& Nats::refusal() const { return state_->refusal; }
std::string Nats::NewInbox() const { return Format("{}.{}", inbox_prefix_, RandomHex(12)); }

Task<> Nats::WaitUntilConnected() {
  while (!connected()) co_await state_->changed.Wait();
}

Task<> Nats::WaitUntilLost(uint64_t generation) {
  while (connected() && state_->generation == generation) co_await state_->changed.Wait();
}

void Nats::Publish(NatsMessage message) try {
  if (connected()) AppendPublish(state_->Outgoing(), message, max_payload());
} catch (const Error& error) {
  LogDebug("cannot publish", {{"subject", message.subject}, {"error", error.what()}});
}

Task<NatsMessage> Nats::Request(NatsMessage message, Duration timeout) {
  if (!connected()) Fail(Code::kUnavailable, "NATS is not reachable");
  const uint64_t id = state_->next_id++;
  Promise<NatsMessage> promise;
  state_->requests[id] = &promise;
  const Defer forget([&] { state_->requests.erase(id); });
  message.reply_to = reply_prefix_ + std::to_string(id);
  AppendPublish(state_->Outgoing(), message, max_payload());
  NatsMessage reply = co_await WithDeadline(timeout, "a NATS request", promise.Take());
  if (const auto status = reply.headers.find("Status");
      status != reply.headers.end() && status->second == "503") {
    Fail(Code::kUnavailable, "nothing answers on the NATS subject {}", message.subject);
  }
  co_return reply;
}

Nats::Subscription Nats::Subscribe(std::string subject, Handler handler, std::string group) {
  const uint64_t id = state_->next_id++;
  const auto interest = std::make_shared<State::Interest>();
  AppendSubscribe(interest->command, id, subject, group);
  interest->handler = std::move(handler);
  state_->interests[id] = interest;
  if (connected()) state_->Outgoing() += interest->command;
  return {state_, id};
}

Nats::Subscription::~Subscription() {
  if (!state_) return;
  state_->interests.erase(id_);
  if (state_->connected) AppendUnsubscribe(state_->Outgoing(), id_);
}

}  // namespace bulkhead
