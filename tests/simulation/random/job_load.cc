#include "tests/simulation/random/job_load.h"

#include "base/bytes.h"
#include "schemas/batch.pb.h"
#include "schemas/workspace.pb.h"
#include "tests/simulation/random/sizes.h"

namespace bulkhead::simulation {
namespace {

// As docs/guides/jobs.md promises.
uint32_t AttemptsFor(const JobSpec& spec) {
  if (spec.max_attempts() > 0) return spec.max_attempts();
  return spec.has_egress() || !spec.sandbox_id().empty() ? 1 : 10;
}

}  // namespace

Task<> JobLoad::RunUntil(Time end) {
  // Its reply may be lost, so it may be there already.
  co_await Failure(
      Retry([&] { return user_.Call<Volume>("POST", "/v1/volumes", R"({"name": "out"})"); }));
  has_volume_ =
      !co_await Failure(Retry([&] { return user_.Call<Volume>("GET", "/v1/volumes/out"); }));
  TaskSet requests;
  for (; Now() < end; co_await Sleep(chance_.OneIn(3) ? 0s : chance_.Between(0s, 6s)))
    requests.Spawn(Place(orders_.emplace_back(Invent())));
  co_await requests.Join();
}

JobSpec JobLoad::Invent() {
  JobSpec spec = Work(Format("{}-{}", prefix_, orders_.size()),
                      chance_.Between(0s, chance_.OneIn(4) ? 30s : 500ms),
                      chance_.OneIn(10) ? 70_KiB : 0);  // So much goes to the blob store.
  if (chance_.OneIn(4) && !sandboxes_.empty()) {
    spec.set_sandbox_id(chance_.Among(sandboxes_));
  } else if (chance_.OneIn(2)) {
    spec = WithEgress(std::move(spec));
  }
  if (spec.sandbox_id().empty() && chance_.OneIn(4)) SetSize(spec, AnySize(chance_));
  if (spec.sandbox_id().empty() && has_volume_ && chance_.OneIn(2)) {
    VolumeMount& mount = *spec.add_volumes();
    mount.set_name("out");
    mount.set_path("/out");
  }
  spec.set_max_attempts(chance_.Below(3));
  spec.set_priority(static_cast<Job::Priority>(chance_.Below(Job::Priority_ARRAYSIZE)));
  simulation_.ledger.Allow(spec.id(), AttemptsFor(spec));
  return spec;
}

// Like a careful client, it submits again what may or may not have arrived.
Task<> JobLoad::Place(Order& order) {
  const bool in_batch = chance_.OneIn(4);
  BatchSpec batch;
  batch.set_idempotency_key(order.spec.id());
  *batch.add_jobs() = order.spec;
  const auto submit = [&] {
    if (in_batch) return Discard(user_.Call<Batch>("POST", "/v1/batches", ToJson(batch)));
    return chance_.OneIn(3) ? user_.SubmitOverNats(order.spec) : Discard(user_.Submit(order.spec));
  };
  const auto error = co_await Failure(Retry(submit, chance_.Between(0s, 10s)));
  order.acknowledged = !error;
  if (error && !error->transient() && error->code() != Code::kExhausted)
    simulation_.world.Fail(Format("{} was refused: {}", order.spec.id(), error->what()));
  if (!chance_.OneIn(8)) co_return;
  co_await Sleep(chance_.Between(0s, 3s));
  order.cancelled = true;
  co_await Failure(user_.Cancel(order.spec.id()));
}

Task<size_t> JobLoad::Verify() {
  size_t ran = 0;
  for (const Order& order : orders_) {
    const std::string& id = order.spec.id();
    std::optional<Job> job;
    const auto error =
        co_await Failure(StoreResult(WithDeadline(10min, "its end", user_.AwaitEnd(id)), job));
    if (error && error->code() == Code::kNotFound && !order.acknowledged) continue;
    std::string wrong = error ? Format("is lost: {}", error->what()) : Judge(order, *job);
    if (wrong.empty() && !order.spec.volumes().empty()) wrong = co_await JudgeWrites(*job);
    if (!wrong.empty()) simulation_.world.Fail(Format("{} {}", id, wrong));
    if (error) break;
    ran += job->result().outcome() == Result::EXITED;
  }
  co_return ran;
}

Task<std::string> JobLoad::JudgeWrites(const Job& job) {
  const auto files = co_await Retry(
      [&] { return user_.Call<FileList>("GET", "/v1/volumes/out/files/list?path=/"); });
  const auto copies = std::ranges::count_if(files.entries(), [&](const FileInfo& file) {
    return file.path().starts_with('/' + job.id() + '.');
  });
  const bool right = copies == 1 || (copies == 0 && job.result().outcome() != Result::EXITED);
  co_return right ? "" : Format("has its writes {} times in the volume", copies);
}

std::string JobLoad::Judge(const Order& order, const Job& job) const {
  const Result& result = job.result();
  const auto [first, last] = user_.published().equal_range(job.id());
  for (auto published = first; published != last; ++published) {
    const Job& other = published->second;
    if (other.result().outcome() != result.outcome() ||
        FromTimestamp(other.finished_at()) != FromTimestamp(job.finished_at()))
      return Format("has two results, {} and {}", Result::Outcome_Name(other.result().outcome()),
                    Result::Outcome_Name(result.outcome()));
  }
  const uint32_t starts = simulation_.ledger.starts(job.id());
  if (starts > job.attempts())
    return Format("started {} times in {} attempts", starts, job.attempts());

  const bool in_sandbox = !order.spec.sandbox_id().empty();
  switch (result.outcome()) {
    case Result::EXITED: {
      const std::string diary = DiaryIn(result);
      const bool own =
          in_sandbox ? diary.find(job.id() + ' ') != diary.npos : diary == job.id() + ' ';
      const bool whole =
          result.stdout().size() == diary.size() + 1 + std::stoul(order.spec.command(3));
      return own && whole ? "" : Format("has the wrong output: {}", diary);
    }
    case Result::CANCELLED:
      if (order.cancelled) return "";
      break;
    case Result::LOST:  // A sandbox may be paused or rolled back under a job.
      if (in_sandbox || job.attempts() >= AttemptsFor(order.spec)) return "";
      break;
    case Result::REJECTED:  // Or deleted before it.
    case Result::TIMED_OUT:
      if (in_sandbox) return "";
      break;
    default:
      break;
  }
  return Format("ended as {} in attempt {}: {}", Result::Outcome_Name(result.outcome()),
                job.attempts(), result.error());
}

}  // namespace bulkhead::simulation
