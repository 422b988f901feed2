#include "tests/support/running_stack.h"

#include <fcntl.h>

#include <csignal>
#include <cstdlib>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/text/text.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

template <class T>
T Expect(const HttpClient::Reply& reply) {
  if (reply.head.status / 100 != 2)
    Fail(Code::kInternal, "HTTP {}: {}", reply.head.status, reply.body);
  return FromJson<T>(reply.body);
}

std::string ReadIfThere(const Path& file) {
  try {
    return ReadFile(file);
  } catch (const Error&) {
    return "";
  }
}

// Even that of a link which leads nowhere from here.
bool HasName(const Path& path) {
  std::error_code gone;
  return std::filesystem::exists(std::filesystem::symlink_status(path, gone));
}

// A killed process runs no more, but stays in /proc while the kernel frees its memory.
bool WasKilled(pid_t pid) {
  const uint64_t pending = std::strtoull(ProcessStatus(pid, "ShdPnd").c_str(), nullptr, 16);
  return (pending & (uint64_t{1} << (SIGKILL - 1))) != 0;
}

JobSpec Script(const std::string& language, const std::string& code) {
  JobSpec spec;
  spec.set_language(language);
  spec.set_code(code);
  return spec;
}

}  // namespace

RunningStack::RunningStack(StackSetup setup) : setup_(std::move(setup)) {
  MakeFolder(work_folder());
  Configure(setup_.config);
  Start();
}

RunningStack::~RunningStack() {  // NOLINT(bugprone-exception-escape): a stack that hangs fails the
                                 // test.
  if (up_) Stop(SIGTERM);
}

void RunningStack::Start() {
  const Path env_file = data_folder() / "env";
  RemoveTree(env_file);
  const Fd log = OpenFile(folder_ / "log", O_WRONLY | O_CREAT | O_APPEND);
  Command command{
      .argv = {setup_.binary.empty() ? BulkheadBinary() : setup_.binary, "up", "--listen",
               "127.0.0.1:0", "--data", data_folder(), "--config", folder_ / "config.toml"},
      .environment = CleanEnvironment(),
      .fds = {{1, log.get()}, {2, log.get()}}};
  command.argv.insert(command.argv.end(), setup_.arguments.begin(), setup_.arguments.end());
  if (!setup_.pools_grow) command.environment["BULKHEAD_POOL__MAX_READY"] = "0";
  for (const auto& [name, value] : setup_.variables) command.environment[name] = value;
  if (!setup_.binary.empty()) command.environment.erase("BULKHEAD_WORKER__REQUIRE_MICROVM");
  up_.emplace(command);
  while (!Exists(env_file)) {
    if (up_->exited()) Fail(Code::kInternal, "the stack did not start:\n{}", Logs());
    Loop::Run(Sleep(5ms));
  }
  const ProcessOutput shell =
      Loop::Run(Capture({.argv = {"sh", "-c", R"(. "$0" && env)", env_file}}));
  variables_.clear();
  for (const std::string_view line : Split(shell.out, '\n')) {
    if (!line.empty() && !line.starts_with("PWD=")) variables_.emplace(Cut(line, '='));
  }
  if (variable("BULKHEAD_URL").starts_with("http:"))
    http_.emplace(Url::Parse(variable("BULKHEAD_URL"), "http", 80).endpoint);
}

ExitStatus RunningStack::Stop(int signal) {
  up_->Kill(signal);
  const ExitStatus status =
      Loop::Run(WithDeadline(Patiently(60s), "stopping the stack", up_->Wait()));
  up_.reset();
  return status;
}

Task<HttpClient::Reply> RunningStack::Request(std::string method, std::string target,
                                              std::string body, std::optional<std::string> key) {
  RequestHead head{.method = std::move(method), .target = std::move(target)};
  head.headers.Add("Authorization", "Bearer " + key.value_or(variable("BULKHEAD_API_KEY")));
  co_return co_await WithDeadline(Patiently(300s), "a request",
                                  http_->Fetch(std::move(head), body));
}

HttpClient::Reply RunningStack::Http(std::string method, std::string target, std::string body,
                                     std::optional<std::string> key) {
  return Loop::Run(Request(std::move(method), std::move(target), std::move(body), std::move(key)));
}

Job RunningStack::Submit(const JobSpec& spec, std::optional<std::string> key) {
  return Expect<Job>(Http("POST", "/v1/jobs", ToJson(spec), std::move(key)));
}

Job RunningStack::Get(const std::string& id, int wait_seconds, std::optional<std::string> key) {
  return Expect<Job>(
      Http("GET", Format("/v1/jobs/{}?wait={}", id, wait_seconds), "", std::move(key)));
}

Result RunningStack::Run(const JobSpec& spec) {
  const auto job = Expect<Job>(Http("POST", "/v1/jobs?wait=280", ToJson(spec)));
  if (job.state() != Job::FINISHED) Fail(Code::kTimedOut, "the job did not finish:\n{}", Logs());
  return job.result();
}

PoolStatus RunningStack::Pool() { return Expect<PoolStatus>(Http("GET", "/v1/pool")); }

void RunningStack::AwaitFullPool() {
  for (const Stopwatch waited; waited.Elapsed() < Patiently(120s); Loop::Run(Sleep(20ms))) {
    const PoolStatus pool = Pool();
    const auto is_full = [](const auto& each) { return each.ready() >= each.target(); };
    if (!pool.templates().empty() && std::ranges::all_of(pool.templates(), is_full)) return;
  }
  Fail(Code::kTimedOut, "the pool did not fill:\n{}", Logs());
}

Command RunningStack::CliCommand(std::vector<std::string> arguments) const {
  Command command{.argv = std::move(arguments), .environment = variables_, .folder = work_folder()};
  command.argv.insert(command.argv.begin(), BulkheadBinary());
  command.environment.merge(CleanEnvironment());
  return command;
}

ProcessOutput RunningStack::Cli(std::vector<std::string> arguments, std::string input) const {
  return Loop::Run(WithDeadline(Patiently(280s), "a command",
                                Capture(CliCommand(std::move(arguments)), std::move(input))));
}

std::map<std::string, RunningStack::Member> RunningStack::Members() const {
  std::map<std::string, Member> members;
  const std::string list = ReadFile(data_folder() / "processes");
  for (const std::string_view line : Split(list, '\n')) {
    if (const auto fields = Split(line, '\t'); fields.size() == 3) {
      members.emplace(fields[0],
                      Member{ParseNumber<pid_t>(fields[1]).value(), std::string(fields[2])});
    }
  }
  return members;
}

HttpClient::Reply RunningStack::Monitor(const std::string& member, std::string path) const {
  HttpClient monitor(Url::Parse(Members().at(member).monitor_url, "http", 80).endpoint);
  return Loop::Run(
      WithDeadline(Patiently(300s), "a request", monitor.Fetch({"GET", std::move(path)})));
}

std::vector<pid_t> RunningStack::Vmms() const {
  std::vector<pid_t> pids;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = ParseNumber<pid_t>(entry.path().filename().native());
    if (!pid) continue;
    const std::string name = ProcessStatus(*pid, "Name");
    // The processes of a Sentry's guest have its name too.
    const bool is_sentry = name == "runsc" && ProcessStatus(*pid, "NSpid").ends_with("\t1");
    const bool has_a_vm =
        is_sentry || name.starts_with("qemu") ||
        (name.starts_with("firecracker") && HasName(entry.path() / "root/vm/own/disk"));
    if (!has_a_vm || WasKilled(*pid)) continue;
    const Path files = entry.path() / (is_sentry ? "maps" : "mountinfo");

    if (ReadIfThere(files).find(folder_.path().filename().native()) != std::string::npos)
      pids.push_back(*pid);
  }
  return pids;
}

bool RunningStack::RunsFirecracker() const {
  const std::string logs = Logs();
  const std::string_view choice = std::string_view(logs).substr(logs.rfind("chose a VMM"));
  return Cut(choice, '\n').first.find("firecracker") != choice.npos;
}

// Firecracker has no power switch, so a guest that powers off only halts.
std::string RunningStack::ShutDownCommand() const {
  if (OnGvisor()) return "sleep 0.2; sudo kill -9 1";  // Its first process has no protection.
  return Format("echo {} | sudo tee /proc/sysrq-trigger >&2", RunsFirecracker() ? 'b' : 'o');
}

Path BulkheadBinary() {
  const char* const other = std::getenv("BULKHEAD_TEST_BINARY");
  return other ? other : BULKHEAD_BINARY;
}

StackSetup On(const std::string& vmm, StackSetup setup) {
  const bool gvisor = vmm == "gvisor";
  setup.variables["BULKHEAD_WORKER__REQUIRE_MICROVM"] = "false";
  const std::string chosen = OnGvisor() ? "" : TestSetting("VMM");
  setup.variables["BULKHEAD_WORKER__VMM"] = gvisor ? vmm : chosen.empty() ? "qemu" : chosen;
  return setup;
}

JobSpec Python(const std::string& code) { return Script("python", code); }
JobSpec Bash(const std::string& code) { return Script("bash", code); }

Environment CleanEnvironment() {
  Environment environment = CurrentEnvironment();
  std::erase_if(environment, [](const auto& entry) {
    return entry.first.starts_with("BULKHEAD_") || entry.first.starts_with("E2B_");
  });
  environment["XDG_DATA_HOME"] = "/nonexistent";
  if (const std::string vmm = TestSetting("VMM"); !vmm.empty()) {
    environment["BULKHEAD_WORKER__VMM"] = vmm;
    if (!OnGvisor()) environment["BULKHEAD_WORKER__ACCELERATOR"] = "kvm";
  } else if (TestSetting("BINARY").empty()) {
    environment["BULKHEAD_WORKER__REQUIRE_MICROVM"] = "true";  // Even with a runsc on the PATH.
  }

  if (const std::string group = TestSetting("CGROUP"); !group.empty())
    environment["BULKHEAD_JAIL__CGROUP"] = group;
  return environment;
}

std::string ProcessStatus(pid_t pid, std::string_view field) {
  const std::string status = ReadIfThere(Format("/proc/{}/status", pid));
  for (const std::string_view line : Split(status, '\n')) {
    if (const auto [name, value] = Cut(line, ':'); name == field) return std::string(Trim(value));
  }
  return "";
}

}  // namespace bulkhead
