// How a request finds a sandbox, wherever that is.
#include "api/client/sandbox_client.h"
#include "model/sandbox_state.h"

namespace bulkhead {

Task<WorkerAnswer> SandboxClient::Route(const SandboxKey& key, Handler if_running,
                                        Handler if_paused, Patience patience) {
  // Long enough for a dead worker's lease to end.
  constexpr Duration kTakeOverPatience = 2 * Leases::kTerm;
  const auto attempt = [&]() -> Task<WorkerAnswer> {
    const StoredSandbox record = co_await store_.sandboxes.GetCurrent(key);
    co_return co_await (StateOf(record.value) == SandboxState::kRunning ? if_running
                                                                        : if_paused)(record);
  };
  co_return co_await Retry(attempt, kTakeOverPatience + (patience.until.value_or(Now()) - Now()));
}

SandboxClient::Handler SandboxClient::ToItsWorker(const SandboxKey& key, WorkerRequest request,
                                                  Resources size) {
  return [this, key, request = std::move(request),
          size](const StoredSandbox& running) -> Task<WorkerAnswer> {
    WorkerRequest claimed = request;
    if (const Resources growth = size - SizeOf(running->sandbox()); growth != Resources()) {
      const MachineRequest more{
          .tenant = key.tenant, .size = growth, .on = running->worker().name()};
      claimed.set_claim((co_await fleet_.RequireClaim(key, running.revision, more)).id);
      SetSize(*claimed.mutable_size(), growth);
    }
    co_return co_await fleet_.links().Send(running->worker(), std::move(claimed));
  };
}

Task<WorkerAnswer> SandboxClient::WakeAndSend(const SandboxKey& key, WorkerRequest request) {
  const auto wake = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    const Fleet::Resumed resumed = co_await fleet_.Resume(key, paused, {});
    co_return co_await fleet_.links().Send(resumed.worker, request);
  };
  co_return co_await Route(key, ToItsWorker(key, request), wake);
}

Task<WorkerAnswer> SandboxClient::Rewrite(const SandboxKey& key, const StoredSandbox& paused,
                                          SandboxEvent::Type event,
                                          std::function<void(SandboxRecord&)> change) {
  const auto keep_to_quota = [&](SandboxRecord& record) {
    change(record);
    // One that is displaced is resumed whatever the quota, but only at the size that it had.
    if (StateOf(record) == SandboxState::kDisplaced &&
        !SizeOf(record.sandbox()).FitsIn(SizeOf(paused->sandbox())))
      Apply(record, SandboxStep::kPause, "it grew while it had no worker");
  };
  co_return AnswerWith(
      (co_await store_.sandboxes.Change(key, paused, event, keep_to_quota)).sandbox());
}

WorkerAnswer SandboxClient::AnswerWith(const Sandbox& sandbox) {
  WorkerAnswer answer;
  *answer.reply.mutable_sandbox() = sandbox;
  return answer;
}

}  // namespace bulkhead
