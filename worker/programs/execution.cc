#include "worker/programs/execution.h"

#include <cmath>
#include <csignal>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"

namespace bulkhead {
namespace {

constexpr Duration kTimeToCollect = 60s;
constexpr Duration kTimeToStop = 1500ms;
constexpr const char* kOutOfMemory = "the job used all of its VM's memory";

ProgramUsage UsageOf(const guest::Cost& cost) {
  ProgramUsage usage;
  usage.set_cpu_ms(static_cast<double>(cost.cpu_micros()) / 1000);
  usage.set_peak_memory_mib(std::ceil(static_cast<double>(cost.peak_memory_bytes()) / 1_MiB * 10) /
                            10);
  return usage;
}

}  // namespace

Task<Result> Execution::Run(Machine& machine, Purpose purpose) {
  purpose_ = purpose;
  output_.Begin(machine.folder(), spec_.max_output_bytes());
  const Defer leave_machine([this] {
    program_.reset();
    staged_.reset();
  });
  Stopwatch stopwatch;
  TaskSet running;
  running.Spawn([&]() -> Task<> { breakdown_ = co_await Failure(RunProgram(machine)); });

  constexpr std::array kEnds = {Result::OUTCOME_UNSPECIFIED, Result::TIMED_OUT, Result::CANCELLED};
  Result::Outcome interruption = kEnds.at(co_await Race(
      running.Join(), machine.LetRunFor(spec_.timeout_ms() * 1ms), cancelled_.Wait()));
  if (!interruption && end_ && end_->timed_out) interruption = Result::TIMED_OUT;
  if (interruption && program_ && program_->started()) {
    // Even if it has ended by the agent's deadline, since the first release's spares its children.
    co_await Within(kTimeToStop, Race(program_->Kill(), running.Join()));
    co_await Within(kTimeToStop, running.Join());
  }
  running.Cancel();
  if (staged_) co_await Within(kTimeToStop, Failure(staged_->Withdraw()));
  const Duration run_time = stopwatch.Lap();

  // A rehearsal is also heard out, so that what is left of it does not run in the job's time.
  if (end_ && (!spec_.collect().empty() || purpose_ == Purpose::kRehearsal)) {
    const auto error = co_await Failure(WithDeadline(
        interruption ? 2 * kTimeToStop : kTimeToCollect, "collecting", Collect(machine)));
    if (error) output_.BreakOffFiles();
  }

  Result result = MakeResult(interruption);
  result.set_vmm(machine.vmm());
  if (result.outcome() == Result::LOST && machine.vm().ran_out_of_memory()) {
    result.set_outcome(Result::OUT_OF_MEMORY);
    result.set_error(kOutOfMemory);
  }
  result.set_missed_network(!machine.egress() && end_ && end_->cost &&
                            end_->cost->missed_network());
  result.mutable_timings()->set_run_ms(Milliseconds(run_time));
  result.mutable_timings()->set_collect_ms(Milliseconds(stopwatch.Lap()));
  if (interruption == Result::TIMED_OUT && machine.held_for_disk())
    *result.mutable_error() +=
        ", held up because it wrote more than its share of a full worker's disk";
  co_await AddOutput(result);
  co_return result;
}

Task<> Execution::AddOutput(Result& result) {
  constexpr size_t kMostInMemory = 256_KiB;
  const Pieces output = co_await output_.Serialize();
  if (output.size > kMostInMemory) {
    omitted_output_ = output;
    result.set_output_omitted(true);
  } else if (!result.MergeFromString(co_await ReadAtLeast(output.open(), output.size))) {
    Fail(Code::kInternal, "a program's output is damaged");
  }
}

Task<ScriptKind> Execution::AskForScriptKind(Machine& machine) const {
  if (!MayBeModule(spec_)) co_return ScriptKind::kPlain;
  const JobSpec check = ModuleCheck(spec_);
  const Result result = co_await Execution(check).Run(machine, purpose_);
  co_return result.exit_code() == 1 ? ScriptKind::kEcmaScriptModule : ScriptKind::kPlain;
}

Task<> Execution::RunProgram(Machine& machine) {
  if (!visits()) co_await machine.Resume();  // A visited one's keeper may have it paused.
  const ScriptKind kind = co_await AskForScriptKind(machine);
  guest::Spawn spawn = ForegroundSpawn(ProgramWords(spec_, kind));
  ProcessSpec& process = *spawn.mutable_spec();
  *process.mutable_env() = spec_.env();
  process.set_timeout_ms(spec_.timeout_ms());
  process.set_close_stdin(input_.is_empty());
  // One more shows truncation.
  spawn.mutable_foreground()->set_max_output_bytes(uint64_t{spec_.max_output_bytes()} + 1);

  std::string script;
  if (spec_.command().empty()) {
    // On a visit the code must overwrite nothing, yet lie beside the files that it imports.
    script = (visits() ? Format(".bulkhead-{}-", spawn.id()) : "") + ScriptName(spec_, kind);
    process.set_command(process.command_size() - spec_.args_size() - 1, script);
  }

  try {
    if (visits()) {
      co_await staged_.emplace(machine, spawn.id(), script).Write(spec_);
    } else {
      guest::Bundle& bundle = *spawn.mutable_foreground()->mutable_bundle();
      bundle.set_script(script);
      *bundle.mutable_collect() = spec_.collect();
      bundle.set_rehearsal(purpose_ == Purpose::kRehearsal);
    }
    end_ = co_await program_.emplace(machine, std::move(spawn))
               .Run({.files = [&](MessageStream& agent) { return SendBundledFiles(agent, script); },
                     .bytes = [this] { return input_.Read(); }},
                    [this](const guest::Event& event) { return output_.Add(event); });
  } catch (const Refusal& refusal) {
    refusal_ = refusal.what();
  }
}

Task<> Execution::SendBundledFiles(MessageStream& agent, const std::string& script) const {
  guest::FilePiece first;
  first.set_path(script);
  if (!script.empty()) co_await SendFilePieces(agent, ScriptText(spec_), first);
  for (const File& file : spec_.files()) {
    first.set_path(file.path());
    first.set_executable(file.executable());
    co_await SendFilePieces(agent, ContentsOf(file), first);
  }
}

Task<> Execution::Collect(Machine& machine) {
  if (visits()) co_return co_await FetchFiles(machine, spec_, output_);
  while (const auto piece = co_await program_->NextFilePiece()) {
    if (spec_.collect().empty() || !co_await output_.AddFilePiece(*piece)) co_return;
  }
}

Result Execution::MakeResult(Result::Outcome interruption) const {
  Result result;
  result.set_exit_code(end_ ? end_->status.code : interruption ? 128 + SIGKILL : -1);
  result.set_signal(end_ ? end_->status.signal : interruption ? SIGKILL : 0);
  result.set_truncated(output_.truncated());
  if (end_ && end_->cost) *result.mutable_usage() = UsageOf(*end_->cost);

  const auto set = [&](Result::Outcome outcome, std::string error = {}) {
    result.set_outcome(outcome);
    result.set_error(std::move(error));
  };
  if (interruption == Result::TIMED_OUT) {
    set(interruption, Format("the job ran for more than its timeout of {} ms", spec_.timeout_ms()));
  } else if (interruption == Result::CANCELLED) {
    set(interruption, "the job was cancelled");
  } else if (end_ && end_->cost && end_->cost->out_of_memory()) {
    set(Result::OUT_OF_MEMORY, kOutOfMemory);
  } else if (end_) {
    set(end_->status.signal ? Result::SIGNALED : Result::EXITED);
  } else if (refusal_) {
    set(Result::REJECTED, *refusal_);
  } else {
    set(Result::LOST, breakdown_ ? breakdown_->what() : "the agent did not report an exit");
  }
  return result;
}

}  // namespace bulkhead
