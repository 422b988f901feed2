#include "worker/attempt.h"

#include "base/defer.h"
#include "base/egress/policy.h"
#include "base/log.h"
#include "warmpool/worker_client.h"

namespace bulkhead {
namespace {

void ObserveTimings(const Timings& timings) {
  static Histogram phases("bulkhead_job_phase_seconds", "Where the time of jobs goes.");
  for (const auto& [phase, milliseconds] : {std::pair{"queue", timings.queue_ms()},
                                            {"restore", timings.restore_ms()},
                                            {"record", timings.record_ms()},
                                            {"run", timings.run_ms()},
                                            {"collect", timings.collect_ms()}}) {
    phases.Observe(std::chrono::round<Duration>(milliseconds * 1ms), {{"phase", phase}});
  }
}

std::string Slice(const std::string& output, uint64_t offset) {
  return offset < output.size() ? output.substr(offset, 256_KiB) : "";
}

}  // namespace

Attempt::Attempt(Jobs& jobs, SlotPool& pool, const egress::Attachment::Terms& gateway,
                 WorkerId worker, StartRequest request)
    : jobs_(jobs),
      pool_(pool),
      gateway_(gateway),
      worker_(std::move(worker)),
      key_{Tenant(request.tenant()), JobId(request.record().job().id())},
      payload_(std::move(*request.mutable_spec())),
      job_{request.record(), request.revision()},
      number_(job_->job().attempts() + 1) {}

Task<> Attempt::Run() {
  const Defer finish([this] {
    over_.Set();
    execution_.output_grew().Notify();
  });
  if (const auto error = co_await Failure(RunToResult())) {
    LogWarning("gave up an attempt", {{"job", key_.id.str()}, {"error", error->what()}});
  }
}

Task<> Attempt::RunToResult() {
  const WallTime submitted = FromTimestamp(job_->job().submitted_at());
  timings_.set_queue_ms(Milliseconds(std::max<Duration>(WallNow() - submitted, 0ns)));
  Stopwatch stopwatch;
  std::optional<JobSpec> spec;
  if (const auto error = co_await Failure(StoreResult(jobs_.LoadSpec(payload_), spec))) {
    if (error->code() != Code::kNotFound) throw Error(*error);
    if (co_await Begin())
      co_await Record(UnfinishedResult(Result::LOST, "the job's input has expired"));
    co_return;
  }
  spec_ = std::move(*spec);

  SlotPool::Taken slot = co_await pool_.Take();
  timings_.set_pool_hit(slot.hit);
  if (egress::GrantsAnything(spec_.egress())) {
    if (const auto refusal = co_await AttachEgress(*slot.sandbox)) {
      if (co_await Begin()) co_await Record(UnfinishedResult(Result::REJECTED, refusal->what()));
      co_return;
    }
  }
  timings_.set_restore_ms(Milliseconds(stopwatch.Lap()));
  if (!co_await Begin()) {
    if (!slot.sandbox->egress()) pool_.PutBack(std::move(slot.sandbox));
    co_return;
  }
  timings_.set_record_ms(Milliseconds(stopwatch.Lap()));

  TaskSet watcher;
  watcher.Spawn(CancelOnRequest());
  Result result = co_await Execute(*slot.sandbox);
  // A guest that halts has ended its own job. A VMM that dies is a crash like any other.
  if (result.outcome() == Result::LOST) {
    const std::optional<ExitStatus> vmm = co_await Within(500ms, slot.sandbox->vm().Wait());
    if (vmm && !vmm->ok()) {
      Fail(Code::kUnavailable, "{}: {}", result.error(), slot.sandbox->vm().LastWords());
    }
  }
  pool_.Dispose(std::move(slot.sandbox));
  co_await Record(std::move(result));
}

// Why the gateway refuses the policy, if it does. Without a gateway this throws, and the job, which
// has not begun, stays in its queue.
Task<std::optional<Error>> Attempt::AttachEgress(Sandbox& sandbox) {
  egress::Attachment::Terms terms = gateway_;
  terms.attach.set_tenant(key_.tenant.str());
  terms.attach.set_sandbox(key_.id.str());
  terms.attach.set_generation(number_);
  *terms.attach.mutable_policy() = spec_.egress();
  std::optional<Error> error = co_await Failure(sandbox.AttachEgress(std::move(terms)));
  if (error && error->code() != Code::kInvalidArgument) throw Error(*error);
  co_return error;
}

Task<Result> Attempt::Execute(Sandbox& sandbox) {
  if (!sandbox.egress()) co_return co_await execution_.Run(sandbox);
  TaskSet tripwire;
  tripwire.Spawn([&]() -> Task<> {
    const Alert alert = co_await sandbox.egress()->Alerted();
    if (alert.action() == Tripwire::TERMINATE) execution_.Cancel();
  });
  Result result = co_await execution_.Run(sandbox);
  const EgressReport& report = *result.mutable_egress() = co_await sandbox.egress()->Detach();
  if (result.outcome() == Result::CANCELLED && report.alert().action() == Tripwire::TERMINATE) {
    result.set_error("the tripwire ended the job: " + report.alert().cause());
  }
  co_return result;
}

// Whether the job is ours to run.
Task<bool> Attempt::Begin() {
  const auto begin = [this](JobRecord& record) {
    return BeginAttempt(record, number_, worker_, WallNow());
  };
  job_ = co_await Retry(
      [&]() -> Task<StoredJob> { co_return co_await jobs_.Update(key_, job_, begin); });
  co_return IsRunning(job_.value, number_, worker_);
}

Task<> Attempt::CancelOnRequest() {
  co_await Sleep(50ms);  // Most jobs are over by then, and need not pay for a subscription.
  const auto check = [this](const StoredJob& job) {
    if (job->job().cancel_requested()) execution_.Cancel();
  };
  const auto subscription = jobs_.records(key_.tenant).Watch(key_.id.str(), check);
  for (;; co_await Sleep(2s)) {
    std::optional<StoredJob> job;
    co_await Failure(StoreResult(jobs_.Get(key_), job));
    if (job) check(*job);
  }
}

Task<> Attempt::Record(Result result) {
  Timings& timings = *result.mutable_timings();
  timings.MergeFrom(timings_);
  const double total = timings.queue_ms() + timings.restore_ms() + timings.record_ms() +
                       timings.run_ms() + timings.collect_ms();
  timings.set_total_ms(Milliseconds(std::chrono::round<std::chrono::microseconds>(total * 1ms)));
  job_ = co_await jobs_.Finish(key_, job_, std::move(result));

  const Result& recorded = job_->job().result();
  ObserveTimings(recorded.timings());
  LogInfo("ran a job", {{"tenant", key_.tenant.str()},
                        {"job", key_.id.str()},
                        {"attempt", number_},
                        {"outcome", Result::Outcome_Name(recorded.outcome())},
                        {"exit_code", recorded.exit_code()},
                        {"total_ms", recorded.timings().total_ms()}});
}

Task<OutputReply> Attempt::ReadOutput(const OutputRequest& request) {
  OutputReply reply;
  if (request.attempt() != number_) co_return reply;
  if (!over_.is_set() && execution_.out().size() <= request.stdout_offset() &&
      execution_.err().size() <= request.stderr_offset()) {
    co_await Within(kWorkerPollTime, execution_.output_grew());
  }
  reply.set_running(!over_.is_set());
  reply.set_stdout(Slice(execution_.out(), request.stdout_offset()));
  reply.set_stderr(Slice(execution_.err(), request.stderr_offset()));
  co_return reply;
}

}  // namespace bulkhead
