#include "api/listing.h"
#include "api/native/routes.h"
#include "templates/step_cache.h"

namespace bulkhead {
namespace {

void AddUnlessCachedStep(SnapshotList& list, Snapshot snapshot) {
  if (!IsStepCacheOwner(SandboxId(snapshot.sandbox_id())))
    *list.add_snapshots() = std::move(snapshot);
}

Task<HttpResponse> ReplyWithAll(Call& call, std::optional<SandboxId> owner) {
  SnapshotList list;
  for (Snapshot& snapshot : co_await call.system.snapshots.ListVisible(call.caller.tenant, owner))
    AddUnlessCachedStep(list, std::move(snapshot));
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> ListSnapshotsOfSandbox(Call& call) {
  const Sandbox sandbox = co_await call.system.sandboxes.Get(call.SandboxInPath());
  co_return co_await ReplyWithAll(call, SandboxId(sandbox.id()));
}

// In the order of their records, so that a page costs the same wherever it is.
Task<HttpResponse> ListPageOfSnapshots(Call& call) {
  Bucket<SnapshotRecord> records = call.system.snapshots.records(call.caller.tenant);
  SnapshotList list;
  uint64_t revision = std::min<uint64_t>(call.Number("pageToken", 0), INT64_MAX);
  for (uint64_t left = PageLimit(call); const auto record = co_await records.Next(revision);) {
    if (left-- == 0) {
      list.set_next_page_token(std::to_string(revision));
      break;
    }
    if (IsVisible(record->value)) AddUnlessCachedStep(list, record->value.snapshot());
    revision = record->revision;
  }
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> ListSnapshotsByName(Call& call) {
  const SnapshotQuery query{.name = call.Text("name").value_or(""),
                            .limit = PageLimit(call),
                            .after = call.Text("pageToken").value_or("")};
  if (query.name.empty()) Fail(Code::kInvalidArgument, "`name` is empty");
  SnapshotPage page = co_await call.system.sandboxes.ListManualSnapshots(call.caller.tenant, query);
  SnapshotList list;
  for (Snapshot& snapshot : page.snapshots) *list.add_snapshots() = std::move(snapshot);
  list.set_next_page_token(page.next_token);
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> ListSnapshots(Call& call) {
  if (call.Text("name")) co_return co_await Listing<ListSnapshotsByName>(call);
  if (call.Text("limit") || call.Text("pageToken"))
    co_return co_await Listing<ListPageOfSnapshots>(call);
  constexpr size_t kMemoryOfEntry = 2_KiB;
  const StreamState state = co_await call.system.snapshots.records(call.caller.tenant).State();
  Reservation memory(call.http.memory());
  co_await memory.Grow(std::max(kListMemory, state.messages * kMemoryOfEntry));
  co_return co_await ReplyWithAll(call, std::nullopt);
}

Task<HttpResponse> TakeSnapshot(Call& call) {
  const auto request = co_await call.OptionalBody<SnapshotRequest>();
  Snapshot snapshot = co_await call.system.sandboxes.TakeSnapshot(
      call.SandboxInPath(), request.name(), request.disk_only());
  call.made = {snapshot.id()};
  co_return co_await Reply(200, std::move(snapshot));
}

Task<HttpResponse> GetSnapshot(Call& call) {
  const SnapshotRecord record =
      co_await call.system.snapshots.Get(call.caller.tenant, call.http.captures.at("snapshot"));
  co_return co_await Reply(200, record.snapshot());
}

Task<HttpResponse> DeleteSnapshot(Call& call) {
  co_return co_await Reply(200, co_await call.system.snapshots.Delete(
                                    call.caller.tenant, call.http.captures.at("snapshot")));
}

}  // namespace

void AddSnapshotRoutes(NativeRoutes& routes) {
  routes.Add("POST", "/v1/sandboxes/{id}/snapshots", TakeSnapshot);
  routes.Add("GET", "/v1/sandboxes/{id}/snapshots", Listing<ListSnapshotsOfSandbox>);
  routes.Add("GET", "/v1/snapshots", ListSnapshots);
  routes.Add("GET", "/v1/snapshots/{snapshot}", GetSnapshot);
  routes.Add("DELETE", "/v1/snapshots/{snapshot}", DeleteSnapshot);
}

}  // namespace bulkhead
