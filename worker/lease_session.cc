#include "worker/lease_session.h"

#include "base/log.h"
#include "worker/builds/builds.h"

namespace bulkhead {

Task<> LeaseSession::Run(Fd listener) {
  co_await Race(announcer_.Run(), requests_.Serve(std::move(listener)), BuildUntilDrained());
}

// An interrupted build begins again, here or elsewhere, from its cached steps.
Task<> LeaseSession::BuildUntilDrained() {
  while (!draining_.is_set()) {
    co_await context_.lease.WaitUntilValid();
    co_await Race(RunBuilds(context_, id_), draining_.Wait(),
                  context_.lease.WaitForEndOf(context_.lease.term()));
  }
  co_await Forever();
}

Task<> LeaseSession::Drain() {
  const Time deadline = Now() + context_.config.worker().drain_timeout_ms() * 1ms;
  LogInfo("draining", {{"jobs", jobs_.size()}, {"sandboxes", sandboxes_.size()}});
  draining_.Set();
  context_.admission.Close();
  co_await sandboxes_.Evacuate(deadline);
  while (jobs_.size() > 0 && Now() < deadline) co_await Within(deadline - Now(), context_.changed);
}

}  // namespace bulkhead
