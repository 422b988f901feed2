#include "worker/programs/program_run.h"

#include <cmath>
#include <csignal>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "model/program.h"
#include "worker/programs/guest_request.h"

namespace bulkhead {
namespace {

constexpr Duration kTimeToStop = 1500ms;

ProgramUsage UsageOf(const guest::Cost& cost) {
  ProgramUsage usage;
  usage.set_cpu_ms(static_cast<double>(cost.cpu_micros()) / 1000);
  usage.set_peak_memory_mib(std::ceil(static_cast<double>(cost.peak_memory_bytes()) / 1_MiB * 10) /
                            10);
  return usage;
}

}  // namespace

Task<Result> ProgramRun::Run(Event& cancelled) {
  const Stopwatch stopwatch;
  TaskSet running;
  running.Spawn([this]() -> Task<> { breakdown_ = co_await Failure(RunProgram()); });
  constexpr std::array kEnds = {Result::OUTCOME_UNSPECIFIED, Result::TIMED_OUT, Result::CANCELLED};
  Result::Outcome interruption = kEnds.at(co_await Race(
      running.Join(), machine_.LetRunFor(invocation_.timeout_ms * 1ms), cancelled.Wait()));
  if (!interruption && end_ && end_->timed_out) interruption = Result::TIMED_OUT;
  if (interruption && program_ && program_->started()) {
    // Even if it has ended by the agent's deadline, since the first release's spares its children.
    co_await Within(kTimeToStop, Race(program_->Kill(), running.Join()));
    co_await Within(kTimeToStop, running.Join());
  }
  running.Cancel();
  if (staged_) co_await Within(kTimeToStop, Failure(staged_->Withdraw()));

  Result result = MakeResult(interruption);
  result.mutable_timings()->set_run_ms(Milliseconds(stopwatch.Elapsed()));
  co_return result;
}

Task<> ProgramRun::RunProgram() {
  if (!visits()) co_await machine_.Resume();  // A visited one's keeper may have it paused.
  guest::Spawn spawn = ForegroundSpawn(invocation_.command);
  ProcessSpec& process = *spawn.mutable_spec();
  *process.mutable_env() = invocation_.env;
  process.set_timeout_ms(invocation_.timeout_ms);
  process.set_close_stdin(!invocation_.input);
  guest::Foreground& terms = *spawn.mutable_foreground();
  terms.set_max_output_bytes(invocation_.max_output_bytes + 1);  // One more shows truncation.
  terms.set_tidy(invocation_.tidy);
  try {
    if (visits()) {
      std::string script = invocation_.script;
      // The code must overwrite nothing, yet lie beside the files that it imports.
      if (!script.empty() && !script.starts_with('/')) {
        script = Format(".bulkhead-{}-{}", spawn.id(), script);
        *std::ranges::find(*process.mutable_command(), invocation_.script) = script;
      }
      co_await staged_.emplace(machine_, spawn.id(), script).Write(spec_, invocation_.writes_files);
    } else {
      guest::Bundle& bundle = *terms.mutable_bundle();
      bundle.set_script(invocation_.script);
      if (invocation_.collects) *bundle.mutable_collect() = spec_.collect();
      bundle.set_rehearsal(purpose_ == RunPurpose::kRehearsal);
    }
    end_ = co_await program_.emplace(machine_, std::move(spawn))
               .Run({.files = [this](MessageStream& agent) { return SendBundledFiles(agent); },
                     .bytes = invocation_.input},
                    invocation_.output);
  } catch (const Refusal& refusal) {
    refusal_ = refusal.what();
  }
}

Task<> ProgramRun::SendBundledFiles(MessageStream& agent) const {
  guest::FilePiece first;
  first.set_path(invocation_.script);
  if (!invocation_.script.empty()) co_await SendFilePieces(agent, ScriptText(spec_), first);
  if (!invocation_.writes_files) co_return;
  for (const File& file : spec_.files()) {
    first.set_path(file.path());
    first.set_executable(file.executable());
    co_await SendFilePieces(agent, ContentsOf(file), first);
  }
}

Task<> ProgramRun::Collect(ProgramOutput& output) {
  if (visits()) co_return co_await FetchFiles(machine_, spec_, output);
  while (const auto piece = co_await program_->NextFilePiece()) {
    if (spec_.collect().empty() || !co_await output.AddFilePiece(*piece)) co_return;
  }
}

Result ProgramRun::MakeResult(Result::Outcome interruption) const {
  const guest::Cost cost = end_ && end_->cost ? *end_->cost : guest::Cost();
  Result result;
  result.set_exit_code(end_ ? end_->status.code : interruption ? 128 + SIGKILL : -1);
  result.set_signal(end_ ? end_->status.signal : interruption ? SIGKILL : 0);
  result.set_missed_network(!machine_.egress() && cost.missed_network());
  if (end_ && end_->cost) *result.mutable_usage() = UsageOf(cost);

  const auto set = [&](Result::Outcome outcome, std::string error = {}) {
    result.set_outcome(outcome);
    result.set_error(std::move(error));
  };
  const uint32_t limit = invocation_.memory_limit_mib;
  if (interruption == Result::CANCELLED) {
    set(interruption, "the job was cancelled");
  } else if (limit > 0 && cost.peak_memory_bytes() > limit * 1_MiB) {
    set(Result::OUT_OF_MEMORY, Format("the job used more than its memory limit of {} MiB", limit));
    result.set_exit_code(128 + SIGKILL);
  } else if (interruption == Result::TIMED_OUT) {
    set(interruption,
        Format("the job ran for more than its timeout of {} ms{}", invocation_.timeout_ms,
               machine_.held_for_disk()
                   ? ", held up because it wrote more than its share of a full worker's disk"
                   : ""));
  } else if (cost.out_of_memory() || (!end_ && machine_.vm().ran_out_of_memory())) {
    set(Result::OUT_OF_MEMORY, "the job used all of its VM's memory");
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
