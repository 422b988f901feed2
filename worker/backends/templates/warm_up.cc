#include "worker/backends/templates/warm_up.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "worker/machines/settle.h"
#include "worker/programs/execution.h"

namespace bulkhead {

std::string_view CommandRehearsal();
std::string_view PythonRehearsal();

namespace {

constexpr Duration kDefaultReadyTimeout = 2min;
constexpr const char* kStartProcess = "start";

// What jobs usually start is read once here, so that all clones share it in the page cache.
constexpr const char* kWarmUpScript = R"(
for program in 'bash -ilc :' 'sleep 0' 'python3 -c 0' 'node -p 0' 'sudo -n true' 'ls /' 'cat /dev/null'; do
  $program
done
sync)";

constexpr const char* kRehearsalScript = R"(import json, sys
def squares(numbers):
    return {f"{n}": n * n for n in numbers if n % 2}
print(1 + 1)
print("text", json.dumps(squares(range(5))), sys.stdin.read(), 0.5, [len(sys.argv)])
)";

Task<Result> RunAside(Machine& machine, JobSpec spec, Duration timeout,
                      RunPurpose purpose = RunPurpose::kRehearsal) {
  spec.set_timeout_ms(std::max<int64_t>(timeout / 1ms, 1));
  spec.set_max_output_bytes(16_KiB);
  co_return co_await Execution(spec).Run(machine, purpose);
}

JobSpec RehearsalOf(const TemplateSettings& settings, Scope scope) {
  const std::string_view usual = scope == Scope::kThorough ? PythonRehearsal() : kRehearsalScript;
  JobSpec spec;
  spec.set_language("python");
  spec.set_code(settings.rehearsal().empty() ? std::string(usual) : settings.rehearsal());
  return spec;
}

struct StartState {
  ProcessInfo info;
  std::string output;  // Its end.
};

Task<StartState> InspectStartCommand(Machine& machine) {
  guest::Request request;
  request.mutable_process()->set_id(kStartProcess);
  request.mutable_process()->mutable_follow();
  const auto stream = co_await machine.Open(request);
  StartState state;
  for (guest::Event event; !event.has_process();) {
    event = co_await stream->Expect<guest::Event>();
    state.info = event.process();
    state.output += event.stdout() + event.stderr();
    KeepTail(state.output, 4_KiB);
  }
  state.output = ToValidUtf8(Trim(state.output));
  co_return state;
}

Task<> AwaitReadiness(Machine& machine, const TemplateSettings& settings) {
  const Duration limit =
      settings.ready_timeout_ms() > 0 ? settings.ready_timeout_ms() * 1ms : kDefaultReadyTimeout;
  JobSpec check;
  *check.mutable_command() = settings.ready_command();
  std::string said;
  for (const Stopwatch waited;;) {
    co_await Sleep(check.command().empty() ? 1s : 200ms);
    Result result;
    if (!check.command().empty())
      result = co_await RunAside(machine, check, limit - waited.Elapsed());
    if (result.outcome() != Result::TIMED_OUT) said = Trim(result.stdout() + result.stderr());
    StartState start;
    if (!settings.start_command().empty()) start = co_await InspectStartCommand(machine);
    // One that ends well has left a daemon, or has done all that it had to.
    if (!start.info.running() && start.info.exit_code() != 0) {
      Fail(Code::kInvalidArgument,
           "the start command exited with {}:\n{}\nTo build without one, give --no-entrypoint.",
           start.info.exit_code(), start.output);
    }
    if (result.exit_code() == 0) co_return;
    if (waited.Elapsed() >= limit) {
      Fail(Code::kInvalidArgument,
           "the readiness check did not succeed within {:g} s:\n{}\nThe start command said:\n{}",
           Seconds(limit), said, start.output);
    }
  }
}

}  // namespace

Task<> StartServices(Machine& machine, const TemplateSettings& settings, const Progress& progress) {
  co_await Settle(machine, settings);
  if (!settings.start_command().empty()) {
    progress("running the start command");
    guest::Request request;
    request.mutable_spawn()->set_id(kStartProcess);
    *request.mutable_spawn()->mutable_spec()->mutable_command() = settings.start_command();
    if (const auto error = co_await Failure(Instruct(machine, request)))
      Fail(error->code(), "the start command failed: {}", error->what());
  }
  if (!settings.start_command().empty() || !settings.ready_command().empty())
    co_await AwaitReadiness(machine, settings);
}

Task<> WarmUp(Machine& machine, const TemplateSettings& settings, Scope scope,
              const Progress& progress) {
  JobSpec spec;
  for (const char* word : {"/bin/sh", "-c", kWarmUpScript}) spec.add_command(word);
  if (scope != Scope::kLean) co_await RunAside(machine, spec, 2min);
  if (scope == Scope::kThorough) {
    JobSpec commands;
    commands.set_language("bash");
    commands.set_code(std::string(CommandRehearsal()));
    co_await RunAside(machine, commands, 2min);
  }
  if (!settings.preload().empty()) progress("loading " + Join(settings.preload(), ", "));
  guest::Request request;
  *request.mutable_warm()->mutable_preload() = settings.preload();
  request.mutable_warm()->set_interpreter(settings.interpreter());
  request.mutable_warm()->set_lean(scope == Scope::kLean && settings.rehearsal().empty());
  co_await Instruct(machine, request);
}

Task<> Rehearse(Machine& machine, const TemplateSettings& settings, Scope scope) {
  const bool own = !settings.rehearsal().empty();
  co_await machine.Pause();  // So that waking is rehearsed too.
  const Result result = co_await RunAside(machine, RehearsalOf(settings, scope), 2min);
  // An image need have no Python, or none that the usual script suits.
  if (own ? result.exit_code() == 0 : result.outcome() == Result::EXITED) co_return;
  Fail(own ? Code::kInvalidArgument : Code::kInternal, "the rehearsal failed: {}{}", result.error(),
       Trim(result.stderr()));
}

Task<> RehearseCommands(Machine& machine) {
  JobSpec spec;
  for (const char* word : {"bash", "-c", "ls / | sort | cat"}) spec.add_command(word);
  co_await RunAside(machine, spec, 2min);
}

Task<> ParkNode(Machine& machine) {
  guest::Request request;
  request.set_park_node(true);
  co_await WithDeadline(2min, "starting Node", machine.Call(request));
}

Task<> RunTypicalJob(Machine& machine, const TemplateSettings& settings) {
  const Result result =
      co_await RunAside(machine, RehearsalOf(settings, Scope::kBrief), 2min, RunPurpose::kJob);
  co_await machine.Pause();
  if (result.outcome() != Result::EXITED)
    Fail(Code::kInternal, "a trial job failed: {}{}", result.error(), Trim(result.stderr()));
}

std::string RehearsalDigest() {
  return Sha256Hex(kWarmUpScript) + Sha256Hex(CommandRehearsal()) + Sha256Hex(PythonRehearsal());
}

}  // namespace bulkhead
