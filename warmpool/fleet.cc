#include "warmpool/fleet.h"

#include "model/sandbox_state.h"

namespace bulkhead {
namespace {

// Room comes and goes with other tenants' jobs, so it is worth a longer wait than a quota is.
Task<> AwaitDeadline(Patience patience, const std::optional<NoClaim>& obstacle) {
  const Time until = patience.until.value_or(Now() + 10s);
  co_await Sleep(patience.until ? 250ms : 2s);
  while (Now() < until && (patience.until || obstacle != NoClaim::kQuotaUsedUp))
    co_await Sleep(std::min<Duration>(until - Now(), 250ms));
}

// Harbor waits for room only if it reads "maximum number of concurrent".
[[noreturn]] void FailFor(const MachineRequest& request, std::optional<NoClaim> obstacle) {
  if (!obstacle) Fail(Code::kUnavailable, "cannot look for room, since Redis does not answer");
  if (obstacle == NoClaim::kQuotaUsedUp) {
    Fail(Code::kExhausted,
         "the tenant runs the maximum number of concurrent sandboxes that its quota of VMs, vCPUs, "
         "memory or disk allows; pause or delete one, or wait for jobs to end");
  }
  if (!request.on.empty()) {
    Fail(Code::kExhausted,
         "the sandbox's worker has no room for {} more; pause it first, so that it can move",
         request.size.ToString());
  }
  Fail(Code::kExhausted,
       "no worker has room, as they run the maximum number of concurrent sandboxes; pause or "
       "delete some, or add a worker");
}

}  // namespace

Task<std::optional<Claim>> Fleet::ClaimFor(const SandboxKey& key, uint64_t revision,
                                           MachineRequest request, Patience patience) {
  co_await placement_.RequirePossible(request.size);
  std::optional<NoClaim> obstacle;
  std::optional<Placement::Place> place;
  const auto give_up = [&]() -> Task<> {
    co_await Race(AwaitDeadline(patience, obstacle),
                  patience.abandoned ? patience.abandoned->Wait() : Forever());
    FailFor(request, obstacle);
  };
  co_await Race(
      StoreResult(placement_.Acquire(request, [&](NoClaim why) { obstacle = why; }), place),
      store_.sandboxes.records(key.tenant).AwaitChange(key.id.str(), revision, 100ms), give_up());
  co_return place ? std::optional(std::move(place->claim)) : std::nullopt;
}

Task<Claim> Fleet::RequireClaim(const SandboxKey& key, uint64_t revision, MachineRequest request,
                                Patience patience) {
  if (auto claim = co_await ClaimFor(key, revision, std::move(request), patience))
    co_return std::move(*claim);
  Fail(Code::kUnavailable, "sandbox {} changed while it waited for room", key.id.str());
}

Task<Fleet::Resumed> Fleet::Resume(const SandboxKey& key, const StoredSandbox& paused,
                                   Resumption how, Patience patience) {
  const MachineRequest request = co_await RequestToResume(key.tenant, paused.value, how);
  Claim claim = co_await RequireClaim(key, paused.revision, request, patience);
  co_return co_await ResumeOn(std::move(claim), request.size, key, paused.revision, how);
}

// If its snapshot is missing, the worker finds that out, and notes it in the record.
Task<MachineRequest> Fleet::RequestToResume(const Tenant& tenant, const SandboxRecord& paused,
                                            Resumption how) {
  RequireStep(paused, how.by_request ? SandboxStep::kResume : SandboxStep::kWake);
  SnapshotCatalog catalog(store_);
  const auto head = co_await catalog.Find(tenant, paused.sandbox().snapshot_id());
  co_return RequestForSandbox(tenant, paused, head ? &head->value : nullptr, how);
}

Task<Fleet::Resumed> Fleet::ResumeOn(Claim claim, Resources size, const SandboxKey& key,
                                     uint64_t revision, Resumption how) {
  WorkerRequest request = RequestAbout(key);
  request.set_claim(claim.id);
  SetSize(*request.mutable_size(), size);
  request.set_revision(revision);
  request.mutable_resume()->set_by_request(how.by_request);
  request.mutable_resume()->set_reboot(how.reboot);
  const WorkerAnswer answer = co_await links_.Send(claim.worker, std::move(request));
  co_return Resumed{claim.worker, answer.reply.sandbox()};
}

}  // namespace bulkhead
