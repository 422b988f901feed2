#include "worker/vmm/jail.h"

#include <csignal>

#include "base/error.h"
#include "base/io/fd_stream.h"
#include "base/text.h"

namespace bulkhead {
namespace {

Path FindBubblewrap() {
  if (auto found = FindProgram("bwrap")) return *found;
  Fail(Code::kNotFound, "bwrap is not installed; install the package bubblewrap");
}

}  // namespace

std::vector<std::string> BubblewrapArguments(const JailSpec& spec) {
  std::vector<std::string> words = {"--unshare-all", "--unshare-user", "--die-with-parent",
                                    "--as-pid-1",    "--cap-drop",     "ALL",
                                    "--hostname",    "jail",           "--proc",
                                    "/proc"};
  const auto add = [&](std::initializer_list<std::string> more) {
    words.insert(words.end(), more);
  };
  for (const char* libraries : {"/usr/lib", "/usr/lib64", "/usr/local/lib"}) {
    add({"--ro-bind-try", libraries, libraries});
  }
  add({"--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64"});
  add({"--ro-bind", spec.argv.at(0), spec.argv.at(0)});
  for (const JailSpec::Mount& mount : spec.mounts) {
    add({mount.writable ? "--bind" : "--ro-bind", mount.host, mount.inside});
  }
  for (const Path& device : spec.devices) add({"--dev-bind", device, device});
  add({"--remount-ro", "/", "--chdir", "/", "--"});
  words.insert(words.end(), spec.argv.begin(), spec.argv.end());
  return words;
}

Jailer::Prisoner::Prisoner(Jailer& jailer, const Command& command, Fd info)
    : jailer_(jailer), process_(command), info_(std::move(info)) {
  jailer_.groups_.insert(process_.pid());
  jailer_.TellWarden();
}

Jailer::Prisoner::~Prisoner() {
  Kill();
  Discharge();
}

void Jailer::Prisoner::Kill() { process_.KillGroup(SIGKILL); }

pid_t Jailer::Prisoner::pid() {
  if (!pid_) {
    const std::string json = info_.ReadNow().value_or("");  // { "child-pid": 123, ...
    const std::string_view value = Trim(Cut(json, ':').second);
    pid_ = ParseNumber<pid_t>(value.substr(0, value.find_first_not_of("0123456789")));
  }
  if (!pid_ || process_.exited()) Fail(Code::kInternal, "the VMM is not running");
  return *pid_;
}

Task<ExitStatus> Jailer::Prisoner::Wait() {
  const ExitStatus status = co_await process_.Wait();
  Discharge();
  co_return status;
}

void Jailer::Prisoner::Discharge() {
  if (jailer_.groups_.erase(process_.pid()) > 0) jailer_.TellWarden();
}

// Bubblewrap ties a jail to its parent only at the end of setting it up, so a parent that is killed
// just before leaves an orphan. The warden closes that gap. It is sent the list of process groups
// whenever that changes, and when the pipe closes it kills those on the last list.
Jailer::Jailer() : bubblewrap_(FindBubblewrap()) {
  Pipe pipe;
  warden_.emplace(
      Command{.argv = {"/bin/sh", "-c", "kill -s KILL -- $(tail -n 1)", "bulkhead-warden"},
              .fds = {{0, pipe.reader.get()}},
              .outlives_us = true});
  to_warden_ = std::move(pipe.writer);
}

void Jailer::TellWarden() {
  std::string line;
  for (const pid_t group : groups_) line += Format("-{} ", group);
  line += '\n';
  std::ignore = write(to_warden_.get(), line.data(), line.size());  // Without it, jails still work.
}

std::unique_ptr<Jailer::Prisoner> Jailer::Start(const JailSpec& spec) {
  // Bubblewrap first reads further arguments from this pipe, so it waits until the warden knows.
  const Pipe gate;
  Pipe info;
  const int gate_fd = spec.fds.empty() ? 3 : std::max(3, spec.fds.rbegin()->first + 1);
  Command command{.argv = BubblewrapArguments(spec), .fds = spec.fds};
  command.argv.insert(command.argv.begin(), {bubblewrap_, "--args", std::to_string(gate_fd),
                                             "--info-fd", std::to_string(gate_fd + 1)});
  command.fds[gate_fd + 1] = info.writer.get();
  command.fds[gate_fd] = gate.reader.get();
  return std::make_unique<Prisoner>(*this, command, std::move(info.reader));
}

Task<> Jailer::Check() {
  Command command{.argv = BubblewrapArguments({.argv = {"/usr/bin/true"}})};
  command.argv.insert(command.argv.begin(), bubblewrap_);
  const ProcessOutput output = co_await Capture(std::move(command));
  if (output.status.ok()) co_return;
  Fail(Code::kPermissionDenied,
       "cannot make a jail: {}. Bubblewrap needs user namespaces: on Ubuntu, allow them for it in "
       "AppArmor, and in a container, lift the default seccomp and /proc restrictions",
       Trim(output.err));
}

}  // namespace bulkhead
