#include "base/clients/nats.h"

#include <nats/nats.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_map>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/async/task_set.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/tls/server_name.h"

namespace bulkhead {
namespace {

// Runs functions one after another, on a thread of its own.
class SerialThread {
 public:
  ~SerialThread() {
    Run(nullptr);
    thread_.join();
  }

  void Run(std::function<void()> function) {
    {
      const std::scoped_lock lock(mutex_);
      queue_.push_back(std::move(function));
    }
    filled_.notify_one();
  }

 private:
  std::function<void()> Take() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !queue_.empty(); });
    std::function<void()> function = std::move(queue_.front());
    queue_.pop_front();
    return function;
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<std::function<void()>> queue_;
  std::thread thread_{[this] {
    while (const auto function = Take()) function();
  }};
};

// NATS.c's callbacks can come after their owner has gone, so they carry a number, not a pointer.
// The numbers are looked up on the loop's thread.
struct Callbacks {
  static Callbacks& Get() {
    static auto* const callbacks = new Callbacks;
    return *callbacks;
  }

  uint64_t next_id = 1;
  std::unordered_map<uint64_t, Nats::Handler> handlers;
  std::unordered_map<uint64_t, Nats::State*> connections;
};

void* AsClosure(uint64_t id) {
  return reinterpret_cast<void*>(id);  // NOLINT(performance-no-int-to-ptr)
}

NatsMessage CopyMessage(natsMsg* source) {
  const char* const reply_to = natsMsg_GetReply(source);
  NatsMessage message{.subject = natsMsg_GetSubject(source), .reply_to = reply_to ? reply_to : ""};
  if (const int size = natsMsg_GetDataLength(source)) {
    message.data.assign(natsMsg_GetData(source), size);
  }
  const char** names = nullptr;
  int count = 0;
  if (natsMsgHeader_Keys(source, &names, &count) != NATS_OK) return message;
  for (const char* name : std::span(names, count)) {
    const char* value = nullptr;
    if (natsMsgHeader_Get(source, name, &value) == NATS_OK) message.headers[name] = value;
  }
  free(static_cast<void*>(names));
  return message;
}

void OnMessage(natsConnection*, natsSubscription*, natsMsg* received, void* closure) {
  Loop::Post([id = reinterpret_cast<uint64_t>(closure), message = CopyMessage(received)]() mutable {
    const auto& handlers = Callbacks::Get().handlers;
    if (const auto found = handlers.find(id); found != handlers.end()) {
      found->second(std::move(message));
    }
  });
  natsMsg_Destroy(received);
}

natsStatus SendMessage(natsConnection* connection, const NatsMessage& message) {
  natsMsg* outgoing = nullptr;
  natsStatus status = natsMsg_Create(&outgoing, message.subject.c_str(),
                                     message.reply_to.empty() ? nullptr : message.reply_to.c_str(),
                                     message.data.data(), static_cast<int>(message.data.size()));
  for (const auto& [name, value] : message.headers) {
    if (status == NATS_OK) status = natsMsgHeader_Set(outgoing, name.c_str(), value.c_str());
  }
  if (status == NATS_OK) status = natsConnection_PublishMsg(connection, outgoing);
  natsMsg_Destroy(outgoing);
  return status;
}

using NatsOptions =
    std::unique_ptr<natsOptions, decltype([](natsOptions* made) { natsOptions_Destroy(made); })>;

void CheckSetting(natsStatus status, std::string_view key) {
  if (status == NATS_OK) return;
  const char* const detail = nats_GetLastError(nullptr);
  Fail(Code::kInvalidArgument, "cannot use {}: {}", key,
       detail ? detail : natsStatus_GetText(status));
}

void SetServers(natsOptions* options, const ServerAccess& server) {
  std::vector<std::string> urls;
  for (const std::string_view each : Split(server.url, ',')) urls.emplace_back(Trim(each));
  std::erase(urls, "");
  std::vector<const char*> servers(urls.size());
  std::ranges::transform(urls, servers.begin(), &std::string::c_str);
  natsOptions_SetServers(options, servers.data(), static_cast<int>(servers.size()));
}

void SetSecurity(natsOptions* options, const ServerAccess& server) {
  if (server.tls_certificate.empty() != server.tls_key.empty()) {
    Fail(Code::kInvalidArgument, "set both nats.tls_certificate and nats.tls_key, or neither");
  }
  // NATS.c ignores the scheme, and would give the password to a server that offers no TLS.
  if (ToLower(server.url).find("tls://") != std::string::npos || !server.tls_ca.empty() ||
      !server.tls_key.empty()) {
    CheckSetting(natsOptions_SetSecure(options, true), "TLS with NATS");
  }
  if (!server.tls_ca.empty()) {
    CheckSetting(natsOptions_LoadCATrustedCertificates(options, server.tls_ca.c_str()),
                 "nats.tls_ca");
  }
  if (!server.tls_key.empty()) {
    CheckSetting(natsOptions_LoadCertificatesChain(options, server.tls_certificate.c_str(),
                                                   server.tls_key.c_str()),
                 "nats.tls_certificate and nats.tls_key");
  }
  if (const std::string& file = server.credentials_file; !file.empty()) {
    if (access(file.c_str(), R_OK) != 0) FailWithErrno("read nats.credentials_file");
    CheckSetting(natsOptions_SetUserCredentialsFromFiles(options, file.c_str(), nullptr),
                 "nats.credentials_file");
  }
}

NatsOptions OptionsFor(const ServerAccess& server) {
  natsOptions* options = nullptr;
  CheckSetting(natsOptions_Create(&options), "NATS");
  NatsOptions owner(options);
  SetServers(options, server);
  SetSecurity(options, server);
  SendServerNames();  // NATS.c 3.4 does not.
  natsOptions_SetSendAsap(options, true);
  natsOptions_UseGlobalMessageDelivery(options, true);
  natsOptions_SetMaxReconnect(options, -1);
  natsOptions_SetReconnectBufSize(options, 1);
  // A server that has gone silent is left within 4 s, before its peers have elected new leaders.
  natsOptions_SetPingInterval(options, 1000);
  natsOptions_SetMaxPingsOut(options, 3);
  natsOptions_SetWriteDeadline(options, 3000);
  return owner;
}

std::string OwnHostOn(natsConnection* connection) {
  char* host = nullptr;
  int port = 0;
  if (natsConnection_GetLocalIPAndPort(connection, &host, &port) != NATS_OK) return {};
  const Defer release([&] { free(host); });
  return host;
}

// Nothing if no server was reached. Only TLS's details are given: others may quote the URL.
std::string Refusal(natsStatus status, const char* detail) {
  if (status == NATS_SSL_ERROR && detail && *detail) return detail;
  const bool unreached = status == NATS_OK || status == NATS_NO_SERVER || status == NATS_TIMEOUT ||
                         status == NATS_IO_ERROR || status == NATS_SYS_ERROR ||
                         status == NATS_CONNECTION_CLOSED;
  return unreached ? "" : natsStatus_GetText(status);
}

std::string RefusalOn(natsConnection* connection) {
  const char* detail = nullptr;
  const natsStatus status = natsConnection_GetLastError(connection, &detail);
  return Refusal(status, detail);
}

std::chrono::milliseconds PauseAfter(const std::string& refusal) {
  return refusal.empty() ? 50ms + static_cast<int>(RandomNumber() % 20) * 1ms : 500ms;
}

}  // namespace

struct Nats::State {
  struct Interest {
    std::string subject;
    std::string group;
    natsSubscription* subscription = nullptr;
  };

  explicit State(const ServerAccess& server) : options(OptionsFor(server)) {
    natsOptions_SetReconnectedCB(options.get(), OnConnected, AsClosure(id));
    natsOptions_SetDisconnectedCB(options.get(), OnDisconnected, AsClosure(id));
    natsOptions_SetCustomReconnectDelay(options.get(), OnRoundOfAttempts, AsClosure(id));
    natsOptions_SetClosedCB(options.get(), OnClosed, AsClosure(id));
    Callbacks::Get().connections[id] = this;
    thread.Run([this] { Connect(); });
  }

  // From any thread.
  static void Tell(void* closure, std::function<void(State&)> news) {
    Loop::Post([id = reinterpret_cast<uint64_t>(closure), news = std::move(news)] {
      const auto& connections = Callbacks::Get().connections;
      if (const auto found = connections.find(id); found != connections.end()) news(*found->second);
    });
  }

  static void OnConnected(natsConnection* made, void* closure) {
    Tell(closure,
         [limit = natsConnection_GetMaxPayload(made), host = OwnHostOn(made)](State& state) {
           state.max_payload = limit;
           if (!host.empty()) state.own_host = host;
           state.refusal.clear();
           state.SetConnected(true);
         });
  }

  static void OnDisconnected(natsConnection*, void* closure) {
    Tell(closure, [](State& state) { state.SetConnected(false); });
  }

  // Returns the milliseconds until the next.
  static int64_t OnRoundOfAttempts(natsConnection* failing, int, void* closure) {
    const std::string reason = RefusalOn(failing);
    if (!reason.empty()) Tell(closure, [reason](State& state) { state.refusal = reason; });
    return PauseAfter(reason).count();
  }

  // NATS.c gives up when its credentials are refused twice, and on any error that it does not know.
  static void OnClosed(natsConnection* closed, void* closure) {
    StartOver(closure, RefusalOn(closed));
  }

  static void StartOver(void* closure, const std::string& reason) {
    Tell(closure, [reason](State& state) {
      state.refusal = reason;
      state.SetConnected(false);
      state.waiting.Spawn(state.ConnectAfter(PauseAfter(reason)));
    });
  }

  Task<> ConnectAfter(Duration pause) {
    co_await Sleep(pause);
    thread.Run([this] { Connect(); });
  }

  void SetConnected(bool now_connected) {
    if (now_connected == connected) return;
    connected = now_connected;
    changed.Notify();
    if (connected) {
      if (++generation > 1) LogInfo("NATS is back");
      return;
    }
    LogWarning("lost the connection to NATS");
    const Error error(Code::kUnavailable, "the connection to NATS was lost");
    for (const auto& [subject, reply] : requests) reply->Reject(std::make_exception_ptr(error));
  }

  // These two run on the serial thread, which is where `connection` and `interests` are used.
  void Connect() {
    natsConnection_Destroy(std::exchange(connection, nullptr));
    const natsStatus status = natsConnection_Connect(&connection, options.get());
    if (status != NATS_OK) {
      return StartOver(AsClosure(id), Refusal(status, nats_GetLastError(nullptr)));
    }
    for (auto& [handler, interest] : interests) Listen(handler, interest);
    OnConnected(connection, AsClosure(id));
  }

  void Listen(uint64_t handler, Interest& interest) const {
    if (!connection) return;
    natsSubscription_Destroy(std::exchange(interest.subscription, nullptr));
    const natsStatus status =
        interest.group.empty()
            ? natsConnection_Subscribe(&interest.subscription, connection, interest.subject.c_str(),
                                       OnMessage, AsClosure(handler))
            : natsConnection_QueueSubscribe(&interest.subscription, connection,
                                            interest.subject.c_str(), interest.group.c_str(),
                                            OnMessage, AsClosure(handler));
    if (status == NATS_OK || status == NATS_CONNECTION_CLOSED) return;
    LogError("cannot subscribe",
             {{"subject", interest.subject}, {"error", natsStatus_GetText(status)}});
  }

  ~State() {
    Callbacks::Get().connections.erase(id);
    thread.Run([this] { natsConnection_Destroy(connection); });
  }

  const uint64_t id = Callbacks::Get().next_id++;
  bool connected = false;
  uint64_t generation = 0;
  size_t max_payload = 0;
  std::string own_host;
  std::string refusal;
  Signal changed;
  uint64_t next_request = 0;
  std::unordered_map<std::string, Promise<NatsMessage>*> requests;

  const NatsOptions options;
  natsConnection* connection = nullptr;
  std::unordered_map<uint64_t, Interest> interests;  // By handler.
  SerialThread thread;
  TaskSet waiting;
};

Nats::Nats(const std::string& url, std::string inbox_prefix)
    : Nats(ServerAccess{url}, std::move(inbox_prefix)) {}

Nats::Nats(const ServerAccess& server, std::string inbox_prefix)
    : state_(std::make_shared<State>(server)),
      inbox_prefix_(std::move(inbox_prefix)),
      reply_prefix_(NewInbox()),
      replies_(Subscribe(reply_prefix_ + ".*", [this](NatsMessage reply) {
        const auto found = state_->requests.find(reply.subject);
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

void Nats::Publish(NatsMessage message) {
  if (!connected()) return;
  state_->thread.Run([state = state_.get(), message = std::move(message)] {
    if (const natsStatus status = SendMessage(state->connection, message); status != NATS_OK) {
      LogDebug("cannot publish",
               {{"subject", message.subject}, {"error", natsStatus_GetText(status)}});
    }
  });
}

Task<NatsMessage> Nats::Request(NatsMessage message, Duration timeout) {
  if (!connected()) Fail(Code::kUnavailable, "NATS is not reachable");
  if (message.data.size() > max_payload()) {
    Fail(Code::kTooLarge, "a message of {} bytes is over the NATS server's max_payload",
         message.data.size());
  }
  const std::string subject = message.subject;
  const std::string inbox = Format("{}.{}", reply_prefix_, state_->next_request++);
  Promise<NatsMessage> promise;
  state_->requests[inbox] = &promise;
  const Defer forget([&] { state_->requests.erase(inbox); });
  message.reply_to = inbox;
  Publish(std::move(message));
  NatsMessage reply = co_await WithDeadline(timeout, "a NATS request", promise.Take());
  if (const auto status = reply.headers.find("Status");
      status != reply.headers.end() && status->second == "503") {
    Fail(Code::kUnavailable, "nothing answers on the NATS subject {}", subject);
  }
  co_return reply;
}

Nats::Subscription Nats::Subscribe(std::string subject, Handler handler, std::string group) {
  const uint64_t id = Callbacks::Get().next_id++;
  Callbacks::Get().handlers[id] = std::move(handler);
  state_->thread.Run(
      [state = state_.get(), id, subject = std::move(subject), group = std::move(group)] {
        state->Listen(id, state->interests[id] = {subject, group});
      });
  return {state_, id};
}

Nats::Subscription::~Subscription() {
  if (!state_) return;
  Callbacks::Get().handlers.erase(id_);
  state_->thread.Run([state = state_.get(), id = id_] {
    natsSubscription_Destroy(state->interests.extract(id).mapped().subscription);
  });
}

}  // namespace bulkhead
