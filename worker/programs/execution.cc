#include "worker/programs/execution.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "model/job_state.h"
#include "model/languages.h"
#include "worker/programs/excerpt.h"
#include "worker/programs/grading.h"
#include "worker/programs/guest_request.h"

namespace bulkhead {
namespace {

constexpr size_t kMostCompilerOutput = 32_KiB;

// Whether the code is CommonJS. Nothing if the VM has no Node parked.
Task<std::optional<bool>> AskParkedNode(Machine& machine, const std::string& code) {
  guest::Request request;
  request.set_require_common_js(code);
  try {
    co_await machine.Resume();
    co_await NextEvent(*co_await machine.Open(request));
    co_return true;
  } catch (const Refusal& refusal) {
    if (refusal.claimed() == Code::kInvalidArgument) co_return false;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next step meets it too.
  }
  co_return std::nullopt;
}

}  // namespace

Task<Result> Execution::Run(Machine& machine, RunPurpose purpose) {
  machine_ = &machine;
  purpose_ = purpose;
  output_.Begin(machine.folder(), spec_.max_output_bytes());
  const Stopwatch stopwatch;
  Result result;
  try {
    result = co_await RunSteps();
  } catch (const Error& error) {  // Such as a language that this worker's config lacks.
    if (error.code() != Code::kInvalidArgument) throw;
    result = UnfinishedResult(Result::REJECTED, error.what());
  }
  if (paths_.out != ProgramPaths().out) co_await Within(1s, Failure(RemoveBuildFolder()));
  if (compilation_) *result.mutable_compile() = *compilation_;
  result.set_vmm(machine.vmm());
  result.set_truncated(output_.truncated());
  result.mutable_timings()->set_run_ms(Milliseconds(stopwatch.Elapsed() - collect_time_));
  result.mutable_timings()->set_collect_ms(Milliseconds(collect_time_));
  co_await AddOutput(result);
  co_return result;
}

Task<Result> Execution::RunSteps() {
  const bool has_code = spec_.command().empty();
  const Config::Language& language =
      has_code ? GetLanguage(config_, spec_.language()) : Config::Language::default_instance();
  const bool compiles = !language.compile().empty();
  if (has_code) paths_.script = ScriptName(spec_, language);
  if (has_code && MayBeModule(spec_, language) && co_await IsModule())
    paths_.script = Path(paths_.script).replace_extension("mjs");
  // Compilers mind a file's name, so to overwrite nothing it gets a folder of its own.
  if (compiles && purpose_ == RunPurpose::kVisit) {
    paths_.out = "/tmp/bulkhead-" + RandomHex(6);
    paths_.script = Path(paths_.out) / paths_.script;
  }
  if (compiles) {
    if (auto failure = co_await Compile(Expand(language.compile(), paths_))) co_return *failure;
  }

  Invocation program = NewStep(Expand(language.run(), paths_), spec_.timeout_ms());
  program.command.insert(program.command.end(), spec_.command().begin(), spec_.command().end());
  program.command.insert(program.command.end(), spec_.args().begin(), spec_.args().end());
  if (!compiles) program.script = paths_.script;
  program.memory_limit_mib = spec_.memory_limit_mib();
  co_return co_await (spec_.cases().empty()
                          ? RunOnce(std::move(program))
                          : RunCases(std::move(program), language.out_of_memory()));
}

Invocation Execution::NewStep(std::vector<std::string> command, uint32_t timeout_ms) const {
  return {.command = std::move(command),
          .env = spec_.env(),
          .timeout_ms = timeout_ms,
          .output = [](const guest::Event&) -> Task<> { co_return; }};
}

Task<Result> Execution::RunStep(Invocation step) {
  co_return co_await ProgramRun(*machine_, spec_, purpose_, std::move(step)).Run(cancelled_);
}

// It is one if Node cannot compile it as CommonJS.
Task<bool> Execution::IsModule() {
  const std::string code = ScriptText(spec_);
  if (purpose_ == RunPurpose::kJob && code.size() < 1_MiB) {
    if (const auto verdict = co_await Within(2s, AskParkedNode(*machine_, code));
        verdict && *verdict)
      co_return !**verdict;
  }
  Invocation check = NewStep({"node", "--check"}, spec_.timeout_ms());
  check.env["NODE_OPTIONS"] = "";  // What it preloads is to run once.
  check.input = SourceOf(code);
  co_return (co_await RunStep(std::move(check))).exit_code() == 1;
}

// Gives the job's result if there is no program to run.
Task<std::optional<Result>> Execution::Compile(std::vector<std::string> command) {
  Excerpt messages(kMostCompilerOutput);
  Invocation compiler = NewStep(std::move(command), spec_.compile_timeout_ms());
  compiler.script = paths_.script;
  compiler.writes_files = wrote_files_ = true;
  compiler.max_output_bytes = kMostCompilerOutput;
  compiler.output = [&](const guest::Event& event) -> Task<> {
    messages.Add(event.has_stdout() ? event.stdout() : event.stderr());
    co_return;
  };
  Result result = co_await RunStep(std::move(compiler));
  const Result::Outcome outcome = result.outcome();
  if (WasAborted(result)) co_return result;

  Compilation& compilation = compilation_.emplace();
  compilation.set_exit_code(result.exit_code());
  compilation.set_truncated(messages.CutTo(*compilation.mutable_stderr(), kMostCompilerOutput));
  compilation.set_timed_out(outcome == Result::TIMED_OUT);
  compilation.set_time_ms(result.timings().run_ms());
  if (outcome == Result::EXITED && result.exit_code() == 0) co_return std::nullopt;

  result.set_outcome(Result::COMPILE_ERROR);
  result.set_exit_code(result.exit_code() == 0 ? 1 : result.exit_code());
  result.set_error(
      outcome == Result::TIMED_OUT
          ? Format("compiling took more than its timeout of {} ms", spec_.compile_timeout_ms())
      : outcome == Result::OUT_OF_MEMORY ? "the compiler used all of its VM's memory"
                                         : "the code did not compile");
  FailCasesAsUncompiled(spec_, result);
  co_return result;
}

Task<Result> Execution::RunOnce(Invocation program) {
  program.writes_files = !wrote_files_;
  program.collects = true;
  program.max_output_bytes = spec_.max_output_bytes();
  if (!input_.is_empty()) program.input = [this] { return input_.Read(); };
  program.output = [this](const guest::Event& event) { return output_.Add(event); };
  ProgramRun run(*machine_, spec_, purpose_, std::move(program));
  Result result = co_await run.Run(cancelled_);
  // A rehearsal is also heard out, so that what is left of it does not run in the job's time.
  if (run.ended() && (!spec_.collect().empty() || purpose_ == RunPurpose::kRehearsal))
    co_await Collect(result, run.Collect(output_));
  co_return result;
}

Task<Result> Execution::RunCases(Invocation program, std::string out_of_memory) {
  if (!wrote_files_ && !spec_.files().empty()) {  // Not in the time of the first case.
    Invocation nothing = NewStep({"true"}, spec_.compile_timeout_ms());
    nothing.writes_files = true;
    Result result = co_await RunStep(std::move(nothing));
    if (result.outcome() != Result::EXITED) co_return result;
  }
  Result result = co_await GradeCases(spec_, std::move(program), std::move(out_of_memory),
                                      std::bind_front(&Execution::RunStep, this));
  if (result.outcome() == Result::EXITED && !spec_.collect().empty())
    co_await Collect(result, FetchFiles(*machine_, spec_, output_));
  co_return result;
}

Task<> Execution::Collect(const Result& result, Task<> collection) {
  const bool interrupted =
      result.outcome() == Result::TIMED_OUT || result.outcome() == Result::CANCELLED;
  const Stopwatch stopwatch;
  if (co_await Failure(WithDeadline(interrupted ? 3s : 60s, "collecting", std::move(collection))))
    output_.BreakOffFiles();
  collect_time_ = stopwatch.Elapsed();
}

Task<> Execution::RemoveBuildFolder() {
  guest::Request request = GuestFileRequest(guest::FileRequest::REMOVE, paths_.out);
  request.mutable_file()->set_recursive(true);
  co_await machine_->Call(request);
}

Task<> Execution::AddOutput(Result& result) {
  constexpr size_t kMostInMemory = 256_KiB;
  Pieces output = co_await output_.Serialize();
  if (output.size <= kMostInMemory) {
    if (!result.MergeFromString(co_await ReadAtLeast(output.open(), output.size)))
      Fail(Code::kInternal, "a program's output is damaged");
    co_return;
  }
  Result cases;
  cases.mutable_cases()->Swap(result.mutable_cases());
  omitted_output_ = Concatenated(std::move(output), PiecesOf(cases.SerializeAsString()));
  result.set_output_omitted(true);
}

}  // namespace bulkhead
