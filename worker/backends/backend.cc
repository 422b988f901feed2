#include "worker/backends/backend.h"

#include <algorithm>
#include <set>

#include "base/async/combinators.h"
#include "base/metrics.h"
#include "model/isolation.h"
#include "templates/built_in.h"

namespace bulkhead {

Backend& Backends::ForNewMachine(bool needs_microvm) const {
  if (Backend* const found = needs_microvm ? FindKind(kMicroVm) : all_.front().get()) return *found;
  Fail(
      Code::kConflict,
      R"(this worker runs no microVMs, which "requireMicrovm" takes, as does a template that Bulkhead 0.1 built)");
}

Backend& Backends::ForRestore(const SnapshotRecord& record) const {
  for (const auto& each : all_) {
    if (std::ranges::count(each->identity().fingerprints, record.needs().vmm()) > 0) return *each;
  }
  Fail(Code::kConflict,
       "snapshot {} was made by {}, but this host has {}. It can be booted from its disk alone, "
       "with `bulkhead sandbox resume --disk-only`",
       record.snapshot().id(), record.needs().vmm(),
       ForReboot(record).identity().fingerprints.back());
}

Backend& Backends::ForReboot(const SnapshotRecord& record) const {
  const std::string isolation = IsolationOf(record.needs());
  if (Backend* const found = FindKind(isolation)) return *found;
  Fail(Code::kConflict, "snapshot {} was made on {}, which this worker lacks",
       record.snapshot().id(), isolation);
}

std::vector<std::string> Backends::Abilities() const {
  std::set<std::string> names;
  for (const auto& each : all_) {
    const Backend::Identity identity = each->identity();
    names.insert(identity.isolation);
    names.insert(identity.fingerprints.begin(), identity.fingerprints.end());
  }
  return {names.begin(), names.end()};
}

Backend* Backends::FindKind(std::string_view isolation) const {
  const auto found = std::ranges::find(all_, isolation,
                                       [](const auto& each) { return each->identity().isolation; });
  return found == all_.end() ? nullptr : found->get();
}

Task<> AwaitRestoredGuest(Machine& machine, const SnapshotRecord& record) {
  co_await machine.Resume();
  if (const auto error =
          co_await Failure(WithDeadline(30s, "its first answer", machine.Prepare()))) {
    Fail(Code::kConflict,
         "the guest in snapshot {} does not answer ({}); roll back, or resume with --disk-only",
         record.snapshot().id(), error->what());
  }
}

Task<SnapshotRecord> SaveInSteps(Machine& machine, Snapshot label, Backend::Afterwards afterwards,
                                 std::function<Task<>()> capture,
                                 std::function<Task<SnapshotRecord>(Snapshot)> store) {
  static Histogram pauses("bulkhead_snapshot_pause_seconds", "How long snapshots stop their VM.");
  const bool runs_on = afterwards == Backend::Afterwards::kResume;
  std::optional<SnapshotRecord> record;
  const auto save = [&]() -> Task<> {
    const Stopwatch paused;
    co_await machine.Pause();
    co_await capture();
    if (runs_on) co_await machine.Resume();
    label.set_paused_ms(Milliseconds(paused.Elapsed()));
    pauses.Observe(paused.Elapsed());
    record = co_await store(label);
  };
  const auto error = co_await Failure(save());
  if (error || runs_on) {
    co_await machine.Resume();
    machine.SetClockSoon();
  }
  if (error) Fail(error->code(), "the snapshot failed, and the sandbox runs on: {}", error->what());
  co_return *record;
}

Path BackendContext::SnapshotCacheFor(const std::string& pinned) const {
  return (IsBuiltIn(pinned) ? Path(config.storage().cache_dir()) : folder) / "snapshots";
}

Task<Blueprint> BackendContext::FetchFor(const Tenant& tenant, const SnapshotNeeds& needs,
                                         DriveFiles volumes) const {
  Blueprint blueprint = co_await templates.Fetch(tenant, needs);
  if (needs.volume_drives()) blueprint.volume_drives = WithVolumes(drives.Blank(), volumes);
  co_return blueprint;
}

SnapshotRecord BackendContext::Draft(Snapshot label, const SnapshotNeeds& needs,
                                     const SnapshotContent& basis) const {
  SnapshotRecord draft;
  *draft.mutable_content() = basis;
  *draft.mutable_snapshot() = std::move(label);
  *draft.mutable_needs() = needs;
  draft.set_made_on(worker);
  return draft;
}

}  // namespace bulkhead
