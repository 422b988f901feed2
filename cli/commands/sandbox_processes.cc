#include <sys/ioctl.h>
#include <termios.h>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/defer.h"
#include "base/io/stop_signals.h"
#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/arguments.h"
#include "cli/commands/job_output.h"
#include "cli/commands/sandbox_commands.h"
#include "cli/terminal/standard_input.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"
#include "schemas/workspace.pb.h"

namespace bulkhead {
namespace {

struct ProcessOptions {
  std::string id;
  std::string process;
  std::vector<std::string> words;
  std::vector<std::string> variables;
  std::string cwd;
  std::string user;
  std::optional<double> timeout;
  std::string signal = "KILL";
  bool json = false;
};

std::string ProcessPath(const std::string& sandbox, const std::string& process) {
  return SandboxPath(sandbox) + "/processes/" + PercentEncode(process);
}

TerminalSize OurTerminalSize() {
  winsize window{};
  ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
  TerminalSize size;
  size.set_columns(window.ws_col);
  size.set_rows(window.ws_row);
  return size;
}

Task<ProcessInfo> Spawn(ApiClient& api, const ProcessOptions& options, bool on_terminal) {
  if (!on_terminal && options.words.empty()) {
    Fail(Code::kInvalidArgument,
         "there is nothing to run; give a COMMAND, or use `bulkhead sandbox shell`");
  }
  ProcessSpec spec;
  for (const std::string& word : options.words) spec.add_command(TextArgument(word));
  if (on_terminal && options.words.empty()) {
    for (const char* word : {"bash", "--login"}) spec.add_command(word);
  }
  SetPairs("--env", options.variables, *spec.mutable_env());
  spec.set_cwd(TextArgument(options.cwd));
  spec.set_user(TextArgument(options.user));
  if (options.timeout) spec.set_timeout_ms(TimeoutMilliseconds(*options.timeout));
  if (on_terminal) *spec.mutable_pty() = OurTerminalSize();
  return WaitFor("the sandbox", api.Call<ProcessInfo>(
                                    "POST", SandboxPath(options.id) + "/processes", ToJson(spec)));
}

// What the end of our input means to the process.
enum class InputEnd { kNothing, kClose, kTypeCtrlD };

// By offset, so that a piece can be sent again after a pause or a lost reply.
Task<> ForwardInput(ApiClient& api, std::string path, uint64_t offset, InputEnd end) {
  FdStream input(StandardInputAsPipe());
  for (bool ended = false; !ended || end == InputEnd::kTypeCtrlD;) {
    // Again and again, because a shell loses a Ctrl-D that was typed ahead of its prompt.
    if (ended) co_await Sleep(500ms);
    const std::string bytes = ended ? "" : co_await input.Read();
    ended = bytes.empty();
    const std::string target =
        Format("{}/stdin?offset={}&close={}", path, offset, ended && end != InputEnd::kNothing);
    co_await Retry([&] { return api.Call<ProcessInfo>("POST", target, bytes); }, 30s);
    offset += bytes.size();
  }
}

Task<> ForwardSize(ApiClient& api, std::string path) {
  for (std::string last = ToJson(OurTerminalSize());; co_await Sleep(200ms)) {
    const std::string size = ToJson(OurTerminalSize());
    if (std::exchange(last, size) != size)
      co_await Failure(api.Call<ProcessInfo>("POST", path + "/resize", size));
  }
}

// Shows the process's output and gives it our input, until it exits. Returns its exit code.
Task<int> ShowUntilExit(ApiClient& api, std::string path, uint64_t input_offset, InputEnd end) {
  TaskSet input;
  input.Spawn(Discard(Failure(ForwardInput(api, path, input_offset, end))));
  std::optional<ProcessInfo> ended;
  co_await api.ReadEvents(path + "/output", [&](const ServerEvent& event) {
    if (event.type == "exit") ended = FromJson<ProcessInfo>(event.data, UnknownFields::kKeep);
    if (event.type == "gap") Complain("earlier output is no longer kept");
    ShowEvent(event);
  });
  if (!ended || !ended->timed_out()) co_return ended ? ended->exit_code() : kCouldNotRun;
  Complain("the command ran for more than its timeout");
  co_await api.Call<ProcessInfo>("DELETE", path);  // What it started goes too.
  co_return kTimedOutCode;
}

Task<int> ExecCommand(const ProcessOptions& options) {
  ApiClient api(RequireApi());
  StopSignals signals;
  const std::string path = ProcessPath(options.id, (co_await Spawn(api, options, false)).id());
  std::optional<int> code;
  std::optional<int> signal;
  const auto error =
      co_await Failure(Race(StoreResult(ShowUntilExit(api, path, 0, InputEnd::kClose), code),
                            StoreResult(signals.Next(), signal)));
  if (code) co_return *code;
  if (error) {
    co_await Within(2s, Failure(api.Call<ProcessInfo>("DELETE", path)));
    throw Error(*error);
  }
  co_await api.Call<ProcessInfo>("DELETE", path);
  co_return 128 + *signal;
}

Task<int> ShellCommand(const ProcessOptions& options) {
  ApiClient api(RequireApi());
  StopSignals signals;
  const std::string path = ProcessPath(options.id, (co_await Spawn(api, options, true)).id());
  termios before{};
  const bool is_terminal = tcgetattr(STDIN_FILENO, &before) == 0;
  termios raw = before;
  cfmakeraw(&raw);
  if (is_terminal) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  const Defer restore([&] { tcsetattr(STDIN_FILENO, TCSANOW, &before); });
  std::optional<int> code;
  co_await Race(StoreResult(ShowUntilExit(api, path, 0, InputEnd::kTypeCtrlD), code),
                ForwardSize(api, path), signals.Next());
  if (!code) co_await api.Call<ProcessInfo>("POST", path + "/signal", R"({"signal":"HUP"})");
  co_return code.value_or(kCouldNotRun);
}

Task<int> SpawnCommand(const ProcessOptions& options) {
  ApiClient api(RequireApi());
  Print((co_await Spawn(api, options, false)).id() + '\n');
  co_return 0;
}

Task<int> AttachCommand(const ProcessOptions& options) {
  ApiClient api(RequireApi());
  const std::string path = ProcessPath(options.id, options.process);
  const auto info = co_await WaitFor("the sandbox", api.Call<ProcessInfo>("GET", path));
  co_return co_await ShowUntilExit(api, path, static_cast<uint64_t>(info.stdin_bytes()),
                                   InputEnd::kNothing);
}

Task<int> PsCommand(const ProcessOptions& options) {
  const auto list =
      co_await Ask<ProcessList>("GET", SandboxPath(options.id) + "/processes", "", "the sandbox");
  std::vector<std::vector<std::string>> rows = {{"ID", "PID", "STATE", "COMMAND"}};
  for (const ProcessInfo& process : list.processes()) {
    rows.push_back({process.id(), std::to_string(process.pid()),
                    process.running() ? "RUNNING" : Format("EXITED {}", process.exit_code()),
                    Join(process.command(), " ")});
  }
  Print(options.json ? ToJson(list) + '\n' : Table(rows));
  co_return 0;
}

Task<int> KillCommand(const ProcessOptions& options) {
  SignalRequest request;
  request.set_signal(TextArgument(options.signal));
  request.set_tree(true);
  co_await Ask<ProcessInfo>("POST", ProcessPath(options.id, options.process) + "/signal",
                            ToJson(request), "the sandbox");
  co_return 0;
}

}  // namespace

void AddSandboxProcessCommands(Subcommand sandbox) {
  const auto add = [&](const char* name, const char* help,
                       Task<int> (*run)(const ProcessOptions&)) {
    Subcommand command = sandbox.Add(name, help);
    ProcessOptions& options = command.Runs(run, kCouldNotRun);
    command.Required("SANDBOX", options.id, "The sandbox's id").Names(Referent::kSandbox);
    return std::pair<Subcommand, ProcessOptions&>(command, options);
  };
  for (auto [command, options] :
       {add("exec", "Run a command, and exit with its code", ExecCommand),
        add("shell", "Open a shell, or run a command, on a terminal", ShellCommand),
        add("spawn", "Start a command in the background, and print its id", SpawnCommand)}) {
    command.Option("COMMAND", options.words, "COMMAND [ARG...]",
                   "No shell reads it. Put -- before it if it has options");
    command.Option("-e,--env", options.variables, "NAME=VALUE", "Set a variable");
    command.Option("--cwd", options.cwd, "DIR", "Where to run it (default /home/user)");
    command.Option("-u,--user", options.user, "USER", "Whom it runs as, such as root");
    command.Option("--timeout", options.timeout, "SECONDS", "Kill it after this long");
    command.Example({"SANDBOX", "--cwd", "project", "--", "python3", "-m", "unittest"});
  }
  auto [ps, listing] =
      add("ps", "List the processes that exec, shell and spawn started", PsCommand);
  ps.Flag("--json", listing.json, "Print JSON");
  auto [attach, joined] =
      add("attach", "Show a process's output, and give it input", AttachCommand);
  attach.Required("PROCESS", joined.process, "The id that `spawn` or `ps` printed");
  auto [kill, victim] = add("kill", "Signal a process and all that it started", KillCommand);
  kill.Required("PROCESS", victim.process, "The id that `spawn` or `ps` printed");
  kill.Option("-s,--signal", victim.signal, "NAME", "Its name or number (default KILL)")
      .Offers({"HUP", "INT", "QUIT", "KILL", "TERM", "USR1", "USR2", "STOP", "CONT"});
}

}  // namespace bulkhead
