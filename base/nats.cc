#include "base/nats.h"

#include <nats/nats.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/text.h"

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

}  // namespace

struct Nats::State {
  template <bool kConnected>
  static void OnChange(natsConnection* changed, void* closure) {
    Loop::Post([id = reinterpret_cast<uint64_t>(closure),
                limit = static_cast<size_t>(natsConnection_GetMaxPayload(changed))] {
      const auto& connections = Callbacks::Get().connections;
      if (const auto found = connections.find(id); found != connections.end()) {
        found->second->SetConnected(kConnected, limit);
      }
    });
  }

  void SetConnected(bool now_connected, size_t limit) {
    if (now_connected == connected) return;
    connected = now_connected;
    changed.Notify();
    if (connected) {
      max_payload = limit;
      if (++generation > 1) LogInfo("NATS is back");
      return;
    }
    LogWarning("lost the connection to NATS");
    const Error error(Code::kUnavailable, "the connection to NATS was lost");
    for (const auto& [subject, reply] : requests) reply->Reject(std::make_exception_ptr(error));
  }

  // On the serial thread, which is also where `connection` and `subscriptions` are used.
  void Connect(const std::string& url) {
    natsOptions* options = nullptr;
    natsOptions_Create(&options);
    const Defer destroy([&] { natsOptions_Destroy(options); });
    std::vector<std::string> urls;
    for (const std::string_view each : Split(url, ',')) urls.emplace_back(Trim(each));
    std::vector<const char*> servers(urls.size());
    std::ranges::transform(urls, servers.begin(), &std::string::c_str);
    natsOptions_SetServers(options, servers.data(), static_cast<int>(servers.size()));
    natsOptions_SetSendAsap(options, true);
    natsOptions_UseGlobalMessageDelivery(options, true);
    natsOptions_SetMaxReconnect(options, -1);
    natsOptions_SetReconnectWait(options, 50);
    natsOptions_SetReconnectJitter(options, 20, 20);
    natsOptions_SetReconnectBufSize(options, 1);
    natsOptions_SetWriteDeadline(options, 5000);
    natsOptions_SetPingInterval(options, 5000);
    natsOptions_SetRetryOnFailedConnect(options, true, OnChange<true>, AsClosure(id));
    natsOptions_SetReconnectedCB(options, OnChange<true>, AsClosure(id));
    natsOptions_SetDisconnectedCB(options, OnChange<false>, AsClosure(id));
    const natsStatus status = natsConnection_Connect(&connection, options);
    if (status == NATS_OK) {
      OnChange<true>(connection, AsClosure(id));
    } else if (status != NATS_NOT_YET_CONNECTED) {
      LogError("cannot use nats.url", {{"error", natsStatus_GetText(status)}});
    }
  }

  ~State() {
    Callbacks::Get().connections.erase(id);
    thread.Run([this] { natsConnection_Destroy(connection); });
  }

  const uint64_t id = Callbacks::Get().next_id++;
  bool connected = false;
  uint64_t generation = 0;
  size_t max_payload = 0;
  Signal changed;
  uint64_t next_request = 0;
  std::unordered_map<std::string, Promise<NatsMessage>*> requests;

  natsConnection* connection = nullptr;
  std::unordered_map<uint64_t, natsSubscription*> subscriptions;
  SerialThread thread;
};

namespace {

std::shared_ptr<Nats::State> StartConnecting(const std::string& url) {
  auto state = std::make_shared<Nats::State>();
  Callbacks::Get().connections[state->id] = state.get();
  state->thread.Run([raw = state.get(), url] { raw->Connect(url); });
  return state;
}

}  // namespace

Nats::Nats(const std::string& url, std::string inbox_prefix)
    : state_(StartConnecting(url)),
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
std::string Nats::NewInbox() const { return Format("{}.{}", inbox_prefix_, RandomHex(12)); }

Task<> Nats::WaitUntilConnected() {
  while (!connected()) co_await state_->changed.Wait();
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

Nats::Subscription Nats::Subscribe(std::string subject, Handler handler) {
  const uint64_t id = Callbacks::Get().next_id++;
  Callbacks::Get().handlers[id] = std::move(handler);
  state_->thread.Run([state = state_.get(), id, subject = std::move(subject)] {
    const natsStatus status = natsConnection_Subscribe(&state->subscriptions[id], state->connection,
                                                       subject.c_str(), OnMessage, AsClosure(id));
    if (status != NATS_OK) {
      LogError("cannot subscribe", {{"subject", subject}, {"error", natsStatus_GetText(status)}});
    }
  });
  return {state_, id};
}

Nats::Subscription::~Subscription() {
  if (!state_) return;
  Callbacks::Get().handlers.erase(id_);
  state_->thread.Run([state = state_.get(), id = id_] {
    natsSubscription_Destroy(state->subscriptions.extract(id).mapped());
  });
}

}  // namespace bulkhead
