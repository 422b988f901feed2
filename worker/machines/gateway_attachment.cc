#include "worker/machines/gateway_attachment.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"
#include "base/io/socket.h"
#include "base/io/unix_stream.h"

namespace bulkhead::egress {

using gateway::Notice;
using gateway::Order;

Attachment::Attachment(Terms terms) : terms_(std::move(terms)) { tasks_.Spawn(Maintain()); }

Task<> Attachment::Ready() {
  while (!ready_) {
    if (rejection_) throw Error(*rejection_);
    co_await changed_.Wait();
  }
}

Task<> Attachment::ReopenChannel() {
  const auto turn = co_await ordering_.Acquire();
  if (ready_) co_await SendChannel();
}

void Attachment::ReopenChannelSoon() { tasks_.Spawn(Discard(Failure(ReopenChannel()))); }

Task<> Attachment::ReplacePolicy(Egress policy) {
  const auto turn = co_await ordering_.Acquire();
  Order order;
  *order.mutable_policy() = policy;
  // First, so that if we are cancelled, the next gateway cannot bring back what this one revoked.
  terms_.attach.mutable_policy()->Swap(&policy);
  if (const auto refusal = co_await Failure(Command(std::move(order)))) {
    terms_.attach.mutable_policy()->Swap(&policy);
    throw Error(*refusal);
  }
}

Task<Alert> Attachment::Alerted() {
  while (!report().has_alert()) co_await changed_.Wait();
  co_return report().alert();
}

Task<EgressReport> Attachment::Detach() {
  const Defer hang_up([this] { tasks_.Cancel(); });
  const auto turn = co_await Within(5s, ordering_.Acquire());
  Order order;
  order.set_detach(true);
  if (turn) co_await Within(5s, Failure(Command(std::move(order))));
  co_return report();
}

Task<> Attachment::Maintain() {
  for (;; co_await Sleep(50ms)) {
    if (Now() < terms_.lease_end()) co_await Failure(Converse());
  }
}

// With one gateway, for as long as it is there.
Task<> Attachment::Converse() {
  Semaphore::Permit turn = co_await ordering_.Acquire();
  const auto gateway = std::make_shared<MessageStream>(
      std::make_unique<UnixStream>(ConnectUnix(terms_.gateway_socket)), 1_MiB);
  gateway_ = gateway;
  orders_ = answers_ = 0;
  const Defer disconnect([&] {
    gateway->stream().CloseWrite();
    gateway_.reset();
    terms_.hang_up();
    ready_ = false;
    changed_.Notify();
  });
  const auto speak = [&]() -> Task<> {
    co_await Introduce();
    turn.reset();
    for (Order renewal;;) {
      co_await Sleep(1s);
      renewal.set_renew(true);
      const auto renewing = co_await ordering_.Acquire();
      renewal.set_lease_end_nanos(terms_.lease_end().time_since_epoch() / 1ns);
      co_await gateway->Send(renewal);
    }
  };
  co_await Race(speak(), Listen(*gateway));
}

Task<> Attachment::Introduce() {
  Order order;
  *order.mutable_attach() = terms_.attach;
  if (!co_await Command(std::move(order))) co_return;
  rejection_.reset();
  co_await SendChannel();
  ready_ = true;
  changed_.Notify();
}

Task<> Attachment::Listen(MessageStream& gateway) {
  while (std::optional<Notice> notice = co_await gateway.Receive<Notice>()) {
    if (notice->has_report())
      *terms_.attach.mutable_report() = std::move(*notice->mutable_report());
    if (notice->done()) {
      last_error_ = notice->error();
      const bool answers_attach = ++answers_ == 1;
      if (answers_attach) ca_certificate_ = notice->ca_certificate();
      if (answers_attach && !last_error_.empty()) {
        rejection_.emplace(Code::kInvalidArgument, last_error_);
      }
    }
    changed_.Notify();
  }
}

Task<> Attachment::SendChannel() {
  Order order;
  order.set_channel(true);
  co_await Command(std::move(order), terms_.open_channel());
}

// Whether a gateway carried it out. The caller holds ordering_.
Task<bool> Attachment::Command(Order order, Fd enclosed) {
  const std::shared_ptr<MessageStream> gateway = gateway_;
  if (!gateway) co_return false;
  order.set_lease_end_nanos(terms_.lease_end().time_since_epoch() / 1ns);
  static_cast<UnixStream&>(gateway->stream()).Enclose(std::move(enclosed));
  const uint64_t number = ++orders_;
  if (co_await Failure(gateway->Send(order))) co_return false;
  while (answers_ < number && gateway_) co_await changed_.Wait();
  if (answers_ < number) co_return false;
  if (!last_error_.empty()) throw Error(Code::kInvalidArgument, last_error_);
  co_return true;
}

}  // namespace bulkhead::egress
