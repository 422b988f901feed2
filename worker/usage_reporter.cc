#include "worker/usage_reporter.h"

#include "base/async/combinators.h"

namespace bulkhead {

Task<> UsageReporter::KeepReporting() {
  for (;;) {
    co_await Sleep(10s);
    co_await Report();
  }
}

Task<> UsageReporter::Report() {
  const auto turn = co_await turn_.Acquire();
  for (const UsageMeter::Reading& reading : meter_.Unstored(WallNow())) {
    if (store_.tenants.IsBeingDeleted(reading.tenant)) continue;
    if (!co_await Failure(store_.metering.Report(id_, reading))) meter_.MarkStored(reading);
  }
}

}  // namespace bulkhead
