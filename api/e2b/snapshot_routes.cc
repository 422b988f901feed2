#include "api/e2b/snapshot_routes.h"

#include "api/e2b/description.h"
#include "api/e2b/page.h"
#include "api/listing.h"

namespace bulkhead::e2b {
namespace {

SnapshotName NameOf(const Snapshot& snapshot) {
  SnapshotName name;
  name.set_snapshot_id(snapshot.id());
  if (!snapshot.name().empty()) name.add_names(snapshot.name());
  return name;
}

Task<HttpResponse> TakeSnapshot(Call& call) {
  const auto wanted = co_await call.OptionalBody<NewSnapshot>();
  const bool disk_only = wanted.has_memory() && !wanted.memory();
  const Snapshot snapshot =
      co_await call.system.sandboxes.TakeSnapshot(call.SandboxInPath(), wanted.name(), disk_only);
  call.made = {snapshot.id()};
  co_return co_await Reply(201, NameOf(snapshot));
}

Task<HttpResponse> ListSnapshots(Call& call) {
  SnapshotQuery query{.name = call.Text("name").value_or(""),
                      .limit = PageLimit(call),
                      .after = call.Text("nextToken").value_or("")};
  if (const auto id = call.Text("sandboxID")) query.sandbox_id = SandboxId(*id).str();
  const SnapshotPage found =
      co_await call.system.sandboxes.ListManualSnapshots(call.caller.tenant, std::move(query));
  Page<SnapshotName> page;
  std::ranges::transform(found.snapshots, std::back_inserter(page.items), NameOf);
  if (!found.next_token.empty()) page.next_token = found.next_token;
  co_return page.WithToken(ArrayResponse(200, page.items));
}

Task<HttpResponse> Fork(Call& call, const Routes& routes) {
  constexpr uint32_t kUsualForkTimeout = 15;
  const auto wanted = co_await call.OptionalBody<ForkOptions>();
  ForkRequest request;
  if (wanted.has_count()) request.set_count(wanted.count());
  request.set_ttl_ms(TimeToLiveMs(wanted.has_timeout() ? wanted.timeout() : kUsualForkTimeout));
  const SandboxList forks =
      co_await call.system.sandboxes.Fork(call.caller, call.SandboxInPath(), request);
  std::vector<Forked> results;
  for (const Sandbox& fork : forks.sandboxes()) {
    *results.emplace_back().mutable_sandbox() = HandleOf(fork, call.caller, routes);
    call.made.push_back(fork.id());
  }
  co_return ArrayResponse(201, results);
}

}  // namespace

Task<std::optional<Snapshot>> FindSnapshot(Call& call, const std::string& id_or_name) {
  std::optional<SnapshotRecord> record;
  const auto error = co_await Failure(
      StoreResult(call.system.snapshots.Get(call.caller.tenant, id_or_name), record));
  if (!error) co_return record->snapshot();
  if (error->code() != Code::kNotFound) throw Error(*error);
  if (co_await call.system.templates.catalog().Find(call.caller.tenant, id_or_name))
    co_return std::nullopt;
  if (id_or_name.empty()) co_return std::nullopt;
  const SnapshotPage latest =
      co_await call.system.sandboxes.ListManualSnapshots(call.caller.tenant, {.name = id_or_name});
  if (latest.snapshots.empty()) co_return std::nullopt;
  co_return latest.snapshots.front();
}

Task<bool> DeleteSnapshots(Call& call, const std::string& id_or_name) {
  bool any = false;
  while (const auto snapshot = co_await FindSnapshot(call, id_or_name)) {
    co_await call.system.snapshots.Delete(call.caller.tenant, snapshot->id());
    any = true;
  }
  co_return any;
}

void AddSnapshotRoutes(Routes& routes) {
  routes.Add("POST", "/sandboxes/{id}/snapshots", TakeSnapshot);
  routes.Add("POST", "/sandboxes/{id}/fork", [&routes](Call& call) { return Fork(call, routes); });
  routes.Add("GET", "/snapshots", Listing<ListSnapshots>);
}

}  // namespace bulkhead::e2b
