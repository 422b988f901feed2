#include "gateway/orders.h"

#include "base/async/combinators.h"
#include "base/io/unix_stream.h"
#include "base/link/message_stream.h"
#include "base/log.h"
#include "gateway/sandbox.h"
#include "schemas/gateway.pb.h"

namespace bulkhead::gateway {
namespace {

constexpr Duration kReportInterval = 250ms;
// Whoever has a result expects its events, even on a busy disk. The worker waits 5 s for a detach.
constexpr Duration kFlushPatience = 4s;

class WorkerConnection {
 public:
  WorkerConnection(const Services& services, Fd worker)
      : services_(services), worker_(std::make_unique<UnixStream>(std::move(worker)), 1_MiB) {}

  Task<> Run() {
    if (const auto error = co_await Failure(Attend()); error && !error->transient()) {
      LogWarning("a worker broke the protocol", {{"error", error->what()}});
    }
    worker_.stream().CloseWrite();
    if (!sandbox_) co_return;
    sandbox_->Disconnect();
    co_await sandbox_->enforcer().audit().Flush();
  }

 private:
  Task<> Attend() {
    co_await Obey(co_await worker_.Expect<Order>());
    if (sandbox_) co_await Race(TakeOrders(), Report(), AwaitLeaseEnd());
  }

  Task<> TakeOrders() {
    while (const std::optional<Order> order = co_await worker_.Receive<Order>()) {
      co_await Obey(*order);
      if (order->has_detach()) co_return;
    }
  }

  Task<> Obey(const Order& order) {
    lease_end_ = Time(Duration(order.lease_end_nanos()));
    lease_changed_.Notify();
    if (order.has_renew()) co_return;
    Notice notice;
    notice.set_done(true);
    if (order.has_attach()) notice.set_ca_certificate(services_.authority.certificate_pem());
    if (const auto error = co_await Failure(CarryOut(order))) notice.set_error(error->what());
    if (sandbox_) *notice.mutable_report() = sandbox_->enforcer().ledger().report();
    co_await worker_.Send(notice);
  }

  Task<> CarryOut(const Order& order) {
    if (order.has_attach() == sandbox_.has_value()) {
      Fail(Code::kInvalidArgument, "attach must be the first order, and only the first");
    }
    if (order.has_attach()) {
      const Attach& attach = order.attach();
      sandbox_.emplace(
          services_,
          Identity{attach.tenant(), attach.sandbox(), attach.generation(), attach.traceparent()},
          egress::MakePolicy(attach.policy(), attach.tenant(), services_.config), attach.report());
      co_return;
    }
    PolicyEnforcer& enforcer = sandbox_->enforcer();
    if (order.has_channel()) {
      Fd channel = static_cast<UnixStream&>(worker_.stream()).TakeEnclosed();
      if (!channel) Fail(Code::kInvalidArgument, "no channel was enclosed");
      sandbox_->UseChannel(std::move(channel));
    } else if (order.has_policy()) {
      co_await enforcer.Replace(
          egress::MakePolicy(order.policy(), enforcer.identity().tenant, services_.config));
    } else if (order.has_detach()) {
      sandbox_->Disconnect();
      co_await Within(kFlushPatience, enforcer.audit().Flush());
    } else {
      Fail(Code::kInvalidArgument, "unknown order; is the worker newer than the gateway?");
    }
  }

  // The worker keeps the account, since it outlives a gateway. It hears of an alert at once.
  Task<> Report() {
    PolicyEnforcer& enforcer = sandbox_->enforcer();
    const Ledger& ledger = enforcer.ledger();
    uint64_t reported = ledger.version();
    for (bool alerted = ledger.report().has_alert();;) {
      for (const Time due = Now() + kReportInterval;
           Now() < due && alerted == ledger.report().has_alert();) {
        co_await Within(due - Now(), enforcer.denied());
      }
      if (std::exchange(reported, ledger.version()) == ledger.version()) continue;
      alerted = ledger.report().has_alert();
      Notice notice;
      *notice.mutable_report() = ledger.report();
      co_await worker_.Send(notice);
    }
  }

  Task<> AwaitLeaseEnd() {
    while (Now() < lease_end_) co_await Within(lease_end_ - Now(), lease_changed_);
    LogWarning("a worker's lease ran out", {{"sandbox", sandbox_->enforcer().identity().sandbox}});
  }

  Services services_;
  MessageStream worker_;
  std::optional<Sandbox> sandbox_;
  Time lease_end_;
  Signal lease_changed_;
};

}  // namespace

Task<> ServeOrders(Services services, Fd worker) {
  WorkerConnection connection(services, std::move(worker));
  co_await connection.Run();
}

}  // namespace bulkhead::gateway
