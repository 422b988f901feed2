#include "worker/jobs/attempt.h"

#include <array>

#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text/utf8.h"
#include "model/egress/policy.h"
#include "model/isolation.h"
#include "tracing/span.h"
#include "warmpool/worker_links.h"
#include "worker/volumes/saving.h"

namespace bulkhead {
namespace {

std::array<std::pair<const char*, double>, 4> PhasesOnWorker(const Timings& timings) {
  return {{{"restore", timings.restore_ms()},
           {"record", timings.record_ms()},
           {"run", timings.run_ms()},
           {"collect", timings.collect_ms()}}};
}

// With a network, Node has to be told at its start whom to trust.
Interpreter InterpreterFor(const JobSpec& spec) {
  if (spec.language() == "javascript" && !egress::GrantsAnything(spec.egress()))
    return Interpreter::kNode;
  return spec.language() == "bash" ? Interpreter::kBash : Interpreter::kPython;
}

// With a span for each phase.
void Describe(const Job& job, Span& attempt) {
  const Result& result = job.result();
  attempt.Set("bulkhead.outcome", Result::Outcome_Name(result.outcome()));
  attempt.Set("bulkhead.template", job.template_());
  attempt.Set("process.exit.code", result.exit_code());
  if (!result.error().empty()) attempt.SetError(result.error());
  const Timings& timings = result.timings();
  WallTime start =
      FromTimestamp(job.submitted_at()) + std::chrono::round<Duration>(timings.queue_ms() * 1ms);
  for (const auto& [phase, milliseconds] : PhasesOnWorker(timings)) {
    const WallTime end = start + std::chrono::round<Duration>(milliseconds * 1ms);
    Span(phase, attempt.traceparent()).SetTimes(std::exchange(start, end), end);
  }
}

void ObserveTimings(const Timings& timings) {
  static Histogram phases("bulkhead_job_phase_seconds", "Where the time of jobs goes.");
  phases.Observe(std::chrono::round<Duration>(timings.queue_ms() * 1ms), {{"phase", "queue"}});
  for (const auto& [phase, milliseconds] : PhasesOnWorker(timings)) {
    phases.Observe(std::chrono::round<Duration>(milliseconds * 1ms), {{"phase", phase}});
  }
}

}  // namespace

Attempt::Attempt(const WorkerContext& context, SandboxTable& sandboxes,
                 Jobs::SharedSpecs& shared_specs, WorkerId worker, const WorkerRequest& request,
                 Admission::Reserved reservation)
    : jobs_(context.store.jobs),
      context_(context),
      sandboxes_(sandboxes),
      shared_specs_(shared_specs),
      worker_(std::move(worker)),
      key_{Tenant(request.tenant()), JobId(request.id())},
      job_{request.start_job().record(), request.revision()},
      number_(job_->job().attempts() + 1),
      reservation_(std::move(reservation)) {}

Task<> Attempt::Run() {
  const Defer finish([this] {
    place_ = {};
    reservation_.reset();
    over_.Set();
    execution_.output().grew().Notify();
  });
  Span span("attempt", job_->traceparent(), Span::Kind::kServer);
  span.Set("bulkhead.job.id", key_.id.str());
  span.Set("bulkhead.attempt", number_);
  traceparent_ = span.traceparent();
  if (const auto error = co_await Failure(
          Race(context_.store.tenants.AwaitDeletion(key_.tenant), RunToResult()))) {
    span.SetError(error->what());
    LogWarning("gave up an attempt", {{"job", key_.id.str()}, {"error", error->what()}});
  }
  if (span && IsFinished(job_.value)) Describe(job_->job(), span);
}

Task<> Attempt::RunToResult() {
  const WallTime submitted = FromTimestamp(job_->job().submitted_at());
  timings_.set_queue_ms(Milliseconds(std::max<Duration>(WallNow() - submitted, 0ns)));
  Stopwatch stopwatch;
  std::optional<JobSpec> spec;
  if (const auto error =
          co_await Failure(StoreResult(jobs_.LoadSpec(job_.value, &shared_specs_), spec))) {
    if (error->code() != Code::kNotFound) throw Error(*error);
    if (co_await Begin())
      co_await Record(UnfinishedResult(Result::LOST, "the job's input has expired"));
    co_return;
  }
  spec_ = std::move(*spec);

  // What may pass leaves the job in its queue, since it has not begun. The rest is the spec's
  // fault.
  if (const auto error = co_await Failure(FindMachine())) {
    if (error->transient() || error->code() == Code::kInternal || error->code() == Code::kExhausted)
      throw Error(*error);
    if (co_await Begin()) co_await Record(UnfinishedResult(Result::REJECTED, error->what()));
    co_return;
  }
  timings_.set_restore_ms(Milliseconds(stopwatch.Lap()));
  std::optional<bool> ours;
  co_await All(StoreResult(Begin(), ours), WakeSlot());
  if (!*ours) co_return;
  timings_.set_record_ms(Milliseconds(stopwatch.Lap()));

  TaskSet watcher;
  watcher.Spawn(CancelOnRequest());
  Result result = co_await Execute();
  if (!place_.machine->mounts.empty() && !on_frozen_snapshot_) co_await SaveWrites(result);
  if (spec_.sandbox_id().empty()) {
    // A guest that halts has ended its own job. A VMM that dies is a crash like any other.
    Vm& vm = place_.machine->vm();
    const auto vmm =
        result.outcome() == Result::LOST ? co_await Within(500ms, vm.Wait()) : std::nullopt;
    if (vmm && !vmm->ok()) Fail(Code::kUnavailable, "{}: {}", result.error(), vm.LastWords());
    context_.pools.Dispose(std::move(place_.machine));
  }
  co_await Record(std::move(result));
}

Task<> Attempt::FindMachine() {
  if (!spec_.sandbox_id().empty()) {
    const auto sandbox = sandboxes_.Find({key_.tenant, SandboxId(spec_.sandbox_id())});
    place_ = co_await sandbox->Enter(RunningSandbox::Access::kProgram);
    co_return place_.Adapt(spec_);
  }
  if (spec_.snapshot_id().empty()) {
    Mounts mounts = co_await context_.machines.mounts().Open(key_.tenant, spec_.volumes(),
                                                             number_ > 1 ? Identity() : "");
    Machines::Provided slot = co_await context_.machines.FromTemplate(
        reservation_, spec_.template_(), SizeOf(spec_), spec_.require_microvm(), std::move(mounts),
        InterpreterFor(spec_));
    timings_.set_pool_hit(slot.pool_hit);
    place_.machine = std::move(slot.machine);
  } else {
    const SnapshotRecord record = co_await context_.catalog.Get(key_.tenant, spec_.snapshot_id());
    if (spec_.require_microvm()) RequireMicroVm(IsolationOf(record.needs()));
    on_frozen_snapshot_ = record.snapshot().kind() == Snapshot::FREEZE;
    place_.machine = co_await context_.machines.FromSnapshot(reservation_, record);
  }

  if (!egress::GrantsAnything(spec_.egress())) co_return;
  auto terms =
      context_.GatewayTerms(key_.tenant, key_.id.str(), number_, spec_.egress(), &ownership_);
  terms.attach.set_traceparent(traceparent_);
  co_await place_.machine->AttachEgress(std::move(terms));
}

// It has nothing to run yet. If it cannot be woken, the execution finds that out.
Task<> Attempt::WakeSlot() {
  if (timings_.pool_hit()) co_await Failure(place_.machine->Resume());
}

Task<Result> Attempt::Execute() {
  Machine& machine = *place_.machine;
  const auto purpose = RunsInFreshVm(spec_) ? RunPurpose::kJob : RunPurpose::kVisit;
  if (!egress::GrantsAnything(spec_.egress())) co_return co_await execution_.Run(machine, purpose);

  TaskSet tripwire;
  tripwire.Spawn([&]() -> Task<> {
    const Alert alert = co_await machine.egress()->Alerted();
    if (alert.action() == Tripwire::FREEZE) co_await Freeze();
    if (alert.action() >= Tripwire::FREEZE) execution_.Cancel();
  });
  TaskSet guard;
  guard.Spawn(SitOutLapses(machine));
  Result result = co_await execution_.Run(machine, purpose);
  guard.Cancel();
  const EgressReport& report = *result.mutable_egress() = co_await machine.egress()->Detach();
  if (report.alert().action() == Tripwire::FREEZE) co_await Within(5min, tripwire.Join());
  result.set_snapshot_id(frozen_as_);
  // Even if its program ended first, so that what it wrote is not saved.
  if (report.alert().action() >= Tripwire::FREEZE) {
    result.set_outcome(Result::CANCELLED);
    result.clear_verdict();
    result.set_error("the tripwire ended the job: " + report.alert().cause());
  }
  co_return result;
}

// An id can be used again once its record has expired.
std::string Attempt::Identity() const {
  return Format("{} {}", key_.id.str(),
                FromTimestamp(job_->job().submitted_at()).time_since_epoch() / 1ns);
}

// A failure that may pass ends the attempt, and the job runs again.
Task<> Attempt::SaveWrites(Result& result) {
  if (WasAborted(result)) co_return;
  const Stopwatch stopwatch;
  if (!spec_.sandbox_id().empty()) {
    co_await SaveSandboxWrites(result);
  } else {
    co_await place_.machine->EndSuspension();  // It has no network any more.
    *result.mutable_volume_saves() = co_await SaveVolumes(
        context_, *place_.machine, {key_.tenant, "job " + key_.id.str(), Identity()});
    for (const VolumeSave& save : result.volume_saves()) {
      if (save.error().empty()) continue;
      result.set_outcome(Result::LOST);
      result.set_exit_code(-1);
      result.set_error(
          Format("its writes to the volume {} are lost, because {}", save.name(), save.error()));
    }
  }
  result.mutable_timings()->set_collect_ms(result.timings().collect_ms() +
                                           Milliseconds(stopwatch.Elapsed()));
}

// If the sandbox has been paused meanwhile, they wait in it for its next save.
Task<> Attempt::SaveSandboxWrites(Result& result) {
  const auto save = [&]() -> Task<> {
    const auto sandbox = sandboxes_.Find({key_.tenant, SandboxId(spec_.sandbox_id())});
    *result.mutable_volume_saves() = co_await sandbox->SaveVolumes();
  };
  const auto error = co_await Failure(save());
  if (!error) co_return;
  for (const VolumeMount& mount : place_.sandbox.volumes()) {
    if (mount.read_only()) continue;
    VolumeSave& failed = *result.add_volume_saves();
    failed.set_name(mount.name());
    failed.set_path(mount.path());
    failed.set_error(ToValidUtf8(error->what()));
  }
}

Task<> Attempt::Freeze() {
  Snapshot label;
  label.set_kind(Snapshot::FREEZE);
  label.set_parent_id(spec_.snapshot_id());
  label.set_name("job " + key_.id.str());
  const SandboxKey owner{key_.tenant, SandboxId("job" + DerivedId(key_.id.str()).str())};
  try {
    frozen_as_ = (co_await place_.machine->backend().Save(*place_.machine, owner, label,
                                                          Backend::Afterwards::kResume))
                     .snapshot()
                     .id();
  } catch (const Error& error) {
    LogWarning("cannot freeze a job", {{"job", key_.id.str()}, {"error", error.what()}});
  }
}

// Whether the job is ours to run. A late request can name an attempt that this very worker has run
// and given up, so its start must be ours too.
Task<bool> Attempt::Begin() {
  const WallTime now = FromTimestamp(ToTimestamp(WallNow()));
  const auto begin = [this, now](JobRecord& record) {
    SetSize(*record.mutable_size(), reservation_->size());
    return BeginAttempt(record, number_, worker_, now);
  };
  job_ = co_await Retry(
      [&]() -> Task<StoredJob> { co_return co_await jobs_.Update(key_, job_, begin); });
  co_return IsRunning(job_.value, number_, worker_) &&
      FromTimestamp(job_->job().started_at()) == now;
}

Task<> Attempt::CancelOnRequest() {
  co_await Sleep(50ms);  // Most jobs are over by then, and need not pay for a subscription.
  const auto check = [this](const StoredJob& job) {
    const bool given_up = job.revision > job_.revision && !IsRunning(job.value, number_, worker_);
    if (given_up || job->job().cancel_requested()) execution_.Cancel();
  };
  const auto subscription = jobs_.records(key_.tenant).Watch(key_.id.str(), check);
  for (;; co_await Sleep(2s)) {
    std::optional<StoredJob> job;
    co_await Failure(StoreResult(jobs_.Get(key_), job));
    if (job) check(*job);
  }
}

// A job without a network can do no harm, so it runs on, and its record decides whether that
// counts.
Task<> Attempt::SitOutLapses(Machine& machine) {
  const std::function<bool(JobRecord&)> is_ours = [this](JobRecord& record) {
    return IsRunning(record, number_, worker_);
  };
  // Once the record is another attempt's, ours must not take it for its own, and finish that.
  StoredJob latest;
  const auto rewrite = [&]() -> Task<> { latest = co_await jobs_.Update(key_, job_, is_ours); };
  for (;;) {
    co_await ownership_.WaitForLapse();
    co_await machine.Suspend();
    while (!ownership_.valid()) {
      if (co_await Failure(ownership_.Prove(rewrite()))) co_await Sleep(250ms);
    }
    if (!is_ours(latest.value)) co_return execution_.Cancel();
    job_ = latest;
    co_await machine.EndSuspension();
  }
}

Task<> Attempt::Record(Result result) {
  Timings& timings = *result.mutable_timings();
  timings.MergeFrom(timings_);
  const double total = timings.queue_ms() + timings.restore_ms() + timings.record_ms() +
                       timings.run_ms() + timings.collect_ms();
  timings.set_total_ms(Milliseconds(std::chrono::round<std::chrono::microseconds>(total * 1ms)));
  job_ = co_await jobs_.Finish(key_, job_, std::move(result), execution_.omitted_output());

  const Result& recorded = job_->job().result();
  ObserveTimings(recorded.timings());
  LogInfo("ran a job", {{"tenant", key_.tenant.str()},
                        {"job", key_.id.str()},
                        {"attempt", number_},
                        {"outcome", Result::Outcome_Name(recorded.outcome())},
                        {"exit_code", recorded.exit_code()},
                        {"total_ms", recorded.timings().total_ms()}});
}

Task<WorkerReply> Attempt::ReadOutput(const WorkerRequest::ReadOutput& request) {
  WorkerReply reply;
  if (request.attempt() != number_) co_return reply;
  ProgramOutput& output = execution_.output();
  if (!over_.is_set() && output.out().size() <= request.stdout_offset() &&
      output.err().size() <= request.stderr_offset())
    co_await Within(kWorkerPollTime, output.grew());
  reply.set_running(!over_.is_set());
  reply.set_stdout(co_await output.out().Read(request.stdout_offset(), 256_KiB));
  reply.set_stderr(co_await output.err().Read(request.stderr_offset(), 256_KiB));
  co_return reply;
}

Task<WorkerReply> Attempt::WriteInput(const WorkerRequest::WriteInput& request) {
  WorkerReply reply;
  if (request.attempt() != number_) co_return reply;
  ProgramInput& input = execution_.input();
  co_await Within(kWorkerPollTime, input.Offer(request.offset(), request.bytes(), request.close()));
  reply.set_running(!over_.is_set());
  *reply.mutable_input() = input.progress();
  co_return reply;
}

}  // namespace bulkhead
