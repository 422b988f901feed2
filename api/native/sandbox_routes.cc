#include "api/client/file_diff.h"
#include "api/client/sandbox_family.h"
#include "api/client/sandbox_tokens.h"
#include "api/client/workspace.h"
#include "api/listing.h"
#include "api/native/routes.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

Task<HttpResponse> Show(const Call& call, Sandbox stored) {
  return Reply(200, AsSeenBy(call.caller, std::move(stored)));
}

Task<HttpResponse> Show(const Call& call, SandboxList list) {
  for (Sandbox& each : *list.mutable_sandboxes()) each = AsSeenBy(call.caller, std::move(each));
  return Reply(200, std::move(list));
}

// Waits for room as long as `wait` says, but not for a client that has gone.
class WaitForRoom {
 public:
  explicit WaitForRoom(Call& call) {
    if (call.Wait() == 0ns) return;
    patience_ = {Now() + call.Wait(), &hung_up_};
    watcher_.Spawn([this, &call]() -> Task<> {
      co_await Failure(call.http.AwaitHangUp());
      hung_up_.Set();
    });
  }

  const Patience& patience() const { return patience_; }

 private:
  Patience patience_;
  Event hung_up_;
  TaskSet watcher_;
};

Task<HttpResponse> CreateSandbox(Call& call) {
  auto spec = co_await call.OptionalBody<SandboxSpec>();
  spec.set_idempotency_key(call.IdempotencyKey(spec.idempotency_key()));
  WaitForRoom wait(call);
  Sandbox sandbox = co_await call.system.sandboxes.Create(call.caller, spec, wait.patience());
  call.made = {sandbox.id()};
  co_return co_await Show(call, std::move(sandbox));
}

Task<HttpResponse> ListSandboxes(Call& call) {
  SandboxQuery query{.limit = PageLimit(call), .after = call.Text("pageToken").value_or("")};
  for (const auto& [name, value] : call.http.query) {
    if (const auto [kind, key] = Cut(name, '.'); kind == "metadata")
      query.metadata.emplace(key, value);
  }
  if (call.Flag("newestFirst", false)) query.order = SandboxQuery::Order::kNewestFirst;
  if (const auto name = call.Text("state")) {
    Sandbox::State_Parse(ToUpper(*name), &query.state.emplace());
    if (query.state != Sandbox::RUNNING && query.state != Sandbox::PAUSED)
      Fail(Code::kInvalidArgument, "unknown state {}; use RUNNING or PAUSED", Quote(*name));
  }
  co_return co_await Show(call, co_await call.system.sandboxes.List(call.caller.tenant, query));
}

template <Task<Sandbox> (SandboxClient::*kAction)(const SandboxKey&)>
Task<HttpResponse> ActOnSandbox(Call& call) {
  co_return co_await Show(call, co_await (call.system.sandboxes.*kAction)(call.SandboxInPath()));
}

Task<HttpResponse> DeleteSandbox(Call& call) {
  co_return co_await Show(call, co_await call.system.sandboxes.Delete(
                                    call.SandboxInPath(), call.Flag("discardWrites", false)));
}

Task<HttpResponse> UpdateSandbox(Call& call) {
  const auto update = co_await call.Body<SandboxUpdate>();
  co_return co_await Show(call,
                          co_await call.system.sandboxes.Update(call.SandboxInPath(), update));
}

Task<HttpResponse> ResumeSandbox(Call& call) {
  const auto request = co_await call.OptionalBody<ResumeRequest>();
  WaitForRoom wait(call);
  co_return co_await Show(call, co_await call.system.sandboxes.Resume(
                                    call.SandboxInPath(), request.disk_only(), wait.patience()));
}

Task<HttpResponse> ExecInSandbox(Call& call) {
  auto spec = co_await call.Body<JobSpec>();
  auto worker = co_await call.system.sandboxes.Exec(call.SandboxInPath(), std::move(spec));
  call.http.ReleaseBody();
  co_return co_await RelayAsJson(std::move(worker), Result());
}

Task<HttpResponse> RollBackSandbox(Call& call) {
  const auto request = co_await call.Body<RollbackRequest>();
  co_return co_await Show(
      call, co_await call.system.sandboxes.RollBack(call.SandboxInPath(), request.snapshot_id()));
}

Task<HttpResponse> ForkSandbox(Call& call) {
  const auto request = co_await call.OptionalBody<ForkRequest>();
  WaitForRoom wait(call);
  SandboxList forks = co_await call.system.sandboxes.Fork(call.caller, call.SandboxInPath(),
                                                          request, wait.patience());
  for (const Sandbox& fork : forks.sandboxes()) call.made.push_back(fork.id());
  co_return co_await Show(call, std::move(forks));
}

Task<HttpResponse> DiffSandbox(Call& call) {
  const std::optional<std::string> id = call.Text("snapshotId");
  if (!id) Fail(Code::kInvalidArgument, "a diff needs `snapshotId`");
  co_await call.system.snapshots.Get(call.caller.tenant, *id);
  co_return co_await Reply(200, co_await DiffSince(call.system.sandboxes, call.SandboxInPath(), *id,
                                                   call.http.memory()));
}

Task<HttpResponse> GetUsage(Call& call) {
  co_return co_await Reply(
      200, co_await ReadUsage(call.system.sandboxes, call.SandboxInPath(), call.http.memory()));
}

Task<HttpResponse> GetFamily(Call& call) {
  co_return co_await Reply(200, co_await FamilyOf(call.system, call.SandboxInPath()));
}

}  // namespace

void AddSandboxRoutes(NativeRoutes& routes) {
  routes.Add("POST", "/v1/sandboxes", CreateSandbox);
  routes.Add("GET", "/v1/sandboxes", Listing<ListSandboxes>);
  routes.Add("GET", "/v1/sandboxes/{id}", ActOnSandbox<&SandboxClient::Get>);
  routes.Add("PATCH", "/v1/sandboxes/{id}", UpdateSandbox);
  routes.Add("DELETE", "/v1/sandboxes/{id}", DeleteSandbox);
  routes.Add("POST", "/v1/sandboxes/{id}/volumes/save", ActOnSandbox<&SandboxClient::SaveVolumes>);
  routes.Add("POST", "/v1/sandboxes/{id}/exec", ExecInSandbox);
  routes.Add("POST", "/v1/sandboxes/{id}/pause", ActOnSandbox<&SandboxClient::Pause>);
  routes.Add("POST", "/v1/sandboxes/{id}/resume", ResumeSandbox);
  routes.Add("POST", "/v1/sandboxes/{id}/rollback", RollBackSandbox);
  routes.Add("POST", "/v1/sandboxes/{id}/fork", ForkSandbox);
  routes.Add("GET", "/v1/sandboxes/{id}/diff", DiffSandbox);
  routes.Add("GET", "/v1/sandboxes/{id}/family", Listing<GetFamily>);
  routes.Add("GET", "/v1/sandboxes/{id}/usage", GetUsage);
}

}  // namespace bulkhead
