#include "tests/simulation/random/sandbox_load.h"

#include "tests/simulation/random/sizes.h"

namespace bulkhead::simulation {
namespace {

// What a fault may cause: an outage, a lack of room, or a VM that would not start or be saved.
bool IsExcused(const Error& error) {
  return error.transient() || error.code() == Code::kExhausted || error.code() == Code::kConflict ||
         std::string_view(error.what()).find(kInjectedFault) != std::string_view::npos;
}

}  // namespace

Task<> SandboxLoad::RunUntil(Time end) {
  for (; Now() < end; co_await Sleep(chance_.Between(0s, 2s))) {
    const auto error = co_await Failure(Step());
    if (error && !IsExcused(*error))
      simulation_.world.Fail(
          Format("{} got {}: {}", prefix_, CodeName(error->code()), error->what()));
  }
}

Task<> SandboxLoad::Verify() {
  if (!model_) co_return;
  for (const Stopwatch waited; const auto error = co_await Failure(Exec()); co_await Sleep(1s)) {
    if (waited.Elapsed() < 10min) continue;
    co_return simulation_.world.Fail(Format("sandbox {} is lost: {}", model_->id, error->what()));
  }
  co_await Failure(Delete());
}

Task<> SandboxLoad::Step() {
  if (!model_) return Create();
  switch (chance_.Below(16)) {
    case 0:
    case 1:
      return Pause();
    case 2:
      return Discard(user_.Resume(model_->id));
    case 3:
    case 4:
      return TakeSnapshot();
    case 5:
      return RollBack();
    case 6:
      return Fork();
    case 7:
      return chance_.OneIn(2) ? Delete() : Sleep(chance_.Between(0s, 15s));
    case 8:
      return Resize();
    default:
      return Exec();
  }
}

Task<> SandboxLoad::Create() {
  SandboxSpec spec;
  spec.set_idempotency_key(Format("{}-{}", prefix_, ++names_));
  if (chance_.OneIn(2)) spec.mutable_egress()->set_public_internet(true);
  if (chance_.OneIn(2)) spec.set_snapshot_interval_ms(5000);
  if (chance_.OneIn(3)) spec.set_idle_timeout_ms(3000);
  if (chance_.OneIn(3)) SetSize(spec, AnySize(chance_));
  const std::string query = chance_.OneIn(2) ? "?wait=20" : "";
  Adopt({(co_await Retry([&] { return user_.Create(spec, query); }, 5s)).id()});
}

Task<> SandboxLoad::Exec() {
  const uint32_t recoveries = (co_await user_.GetSandbox(model_->id)).recovery().count();
  const JobSpec spec = Work(Format("{}-{}", prefix_, ++names_),
                            chance_.Between(0s, chance_.OneIn(10) ? 20s : 300ms));
  const Result result = co_await user_.Exec(model_->id, spec);
  if (result.outcome() != Result::EXITED) Fail(Code::kUnavailable, "{}", result.error());
  ++programs_run_;
  const std::string diary = DiaryIn(result);
  const auto forgot = [&](const std::string& known) {
    return !model_->doubtful && !diary.starts_with(known);
  };
  if (forgot(model_->saved) ||
      (forgot(model_->seen) &&
       (co_await user_.GetSandbox(model_->id)).recovery().count() == model_->recoveries)) {
    simulation_.world.Fail(Format("sandbox {} knows '{}', but had saved '{}' and seen '{}'",
                                  model_->id, diary, model_->saved, model_->seen));
  }
  model_->seen = diary;
  model_->recoveries = recoveries;
}

Task<> SandboxLoad::Pause() { NoteSave(co_await user_.Pause(model_->id)); }

Task<> SandboxLoad::TakeSnapshot() {
  const Snapshot snapshot = co_await user_.TakeSnapshot(model_->id);
  NoteSave(co_await user_.GetSandbox(model_->id));
  model_->snapshot_id = snapshot.id();
  model_->in_snapshot = model_->saved;
}

void SandboxLoad::NoteSave(const Sandbox& afterwards) {
  if (afterwards.recovery().count() == model_->recoveries) model_->saved = model_->seen;
}

Task<> SandboxLoad::RollBack() {
  if (model_->snapshot_id.empty()) co_return;
  const bool was_doubtful = std::exchange(model_->doubtful, true);
  co_await user_.RollBack(model_->id, model_->snapshot_id);
  model_->doubtful = was_doubtful;
  model_->saved = model_->seen = model_->in_snapshot;
}

Task<> SandboxLoad::Resize() {
  SandboxUpdate update;
  update.set_reboot(chance_.OneIn(2));
  if (update.reboot()) SetSize(update, AnySize(chance_));
  update.set_disk_mib(chance_.OneIn(2) ? 4096 : 0);
  co_await user_.Update(model_->id, update);
}

// Goes on with the copy.
Task<> SandboxLoad::Fork() {
  const Sandbox fork = co_await user_.Fork(model_->id);
  NoteSave(co_await user_.GetSandbox(model_->id));
  Model copy{.id = fork.id(), .saved = model_->doubtful ? "" : model_->saved};
  co_await Failure(Delete());
  Adopt(std::move(copy));
}

Task<> SandboxLoad::Delete() {
  const std::string id = std::exchange(model_, std::nullopt)->id;
  sandboxes_.erase(id);
  const auto error = co_await Failure(Retry([&] { return user_.Delete(id); }, 20s));
  if (error && error->code() != Code::kNotFound) throw Error(*error);
}

void SandboxLoad::Adopt(Model model) {
  sandboxes_.insert(model.id);
  model_ = std::move(model);
}

}  // namespace bulkhead::simulation
