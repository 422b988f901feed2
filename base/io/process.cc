#include "base/io/process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <uv.h>

#include <climits>
#include <csignal>
#include <cstring>
#include <unordered_map>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/async/sync.h"
#include "base/bytes.h"
#include "base/io/fd_stream.h"
#include "base/text/text.h"

namespace bulkhead {

struct Process::State {
  pid_t pid = 0;
  ExitStatus status;
  uint64_t peak_resident_bytes = 0;
  Event exited;
};

namespace {

// Reaps every child, known or not, as PID 1 must.
struct Reaper {
  Reaper() {
    uv_signal_init(Loop::uv(), &watcher);
    watcher.data = this;
    uv_signal_start(
        &watcher, [](uv_signal_t* handle, int) { static_cast<Reaper*>(handle->data)->Reap(); },
        SIGCHLD);
  }

  void Reap() {
    int status = 0;
    rusage usage{};
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
      const auto child = children.extract(pid);
      if (!child) continue;
      child.mapped()->status = WIFSIGNALED(status)
                                   ? ExitStatus{128 + WTERMSIG(status), WTERMSIG(status)}
                                   : ExitStatus{WEXITSTATUS(status)};
      child.mapped()->peak_resident_bytes = usage.ru_maxrss * 1_KiB;
      child.mapped()->exited.Set();
    }
  }

  uv_signal_t watcher{};
  std::unordered_map<pid_t, std::shared_ptr<Process::State>> children;
};

Reaper& TheReaper() {
  static auto* const reaper = new Reaper;
  return *reaper;
}

std::vector<char*> CStrings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Everything that the child needs, prepared beforehand: it shares our memory and may not allocate.
class Launch {
 public:
  explicit Launch(const Command& command) : command_(command), argv_(CStrings(command.argv)) {
    for (const auto& [name, value] : command.environment) {
      variables_.push_back(Format("{}={}", name, value));
    }
    envp_ = CStrings(variables_);
    ListCandidates();
    std::map<int, int> fds = command.fds;
    for (const int standard : {0, 1, 2}) {
      if (fds.contains(standard)) continue;
      if (!null_) null_ = OpenFile("/dev/null", O_RDWR);
      fds[standard] = null_.get();
    }
    // Copies above every target, so that placing one cannot overwrite another.
    for (const auto [target, source] : fds) {
      const int copy = fcntl(source, F_DUPFD_CLOEXEC, fds.rbegin()->first + 1);
      fds_.emplace_back(target, Fd(Checked(copy, "pass a descriptor")));
    }
  }

  pid_t Start() {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): fork would copy page tables.
    if (pid == 0) {
      Exec();
      error_ = errno;
      _exit(127);
    }
    if (pid < 0) error_ = errno;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (error_ != 0) FailWithErrno("run " + Quote(command_.argv[0]), error_);
    return pid;
  }

 private:
  void ListCandidates() {
    const std::string& program = command_.argv.at(0);
    if (program.find('/') != program.npos) {
      candidates_.push_back(program);
      return;
    }
    const auto path = command_.environment.find("PATH");
    const std::string folders = path == command_.environment.end() ? "/usr/bin:/bin" : path->second;
    for (const std::string_view folder : Split(folders, ':')) {
      candidates_.push_back(Path(folder) / program);
    }
  }

  // In the child. Returns only on failure.
  void Exec() {
    for (int number = 1; number <= SIGSYS; ++number) signal(number, SIG_DFL);
    if (!command_.interactive && setsid() < 0) return;
    if (command_.control_group >= 0 && write(command_.control_group, "0", 1) < 0) return;
    // Ours are marked already, but not what whoever started us left open.
    syscall(SYS_close_range, STDERR_FILENO + 1, UINT_MAX, CLOSE_RANGE_CLOEXEC);
    for (const auto& [target, source] : fds_) {
      if (dup2(source.get(), target) < 0) return;
    }
    if (command_.on_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0) return;
    // The C library's wrappers would change the parent's threads too.
    if (const auto& account = command_.account;
        account &&
        (syscall(SYS_setgroups, account->groups.size(), account->groups.data()) < 0 ||
         syscall(SYS_setgid, account->gid) < 0 || syscall(SYS_setuid, account->uid) < 0)) {
      return;
    }
    if (!command_.folder.empty() && chdir(command_.folder.c_str()) < 0) return;
    if (!command_.outlives_us && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent_))
      return;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    int reason = ENOENT;
    for (const std::string& candidate : candidates_) {
      execve(candidate.c_str(), argv_.data(), envp_.data());
      if (errno != ENOENT && errno != ENOTDIR) reason = errno;
    }
    errno = reason;
  }

  const Command& command_;
  std::vector<std::string> candidates_;
  std::vector<std::string> variables_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
  Fd null_;
  std::vector<std::pair<int, Fd>> fds_;
  const pid_t parent_ = getpid();
  volatile int error_ = 0;
};

Task<> Feed(Fd pipe, std::string input) {
  FdStream stream(std::move(pipe));
  co_await Failure(stream.Write(input));  // The child need not read it all.
}

Task<> Drain(Fd pipe, std::string& output) {
  FdStream stream(std::move(pipe));
  output = co_await ReadToEnd(stream, 256_MiB);
}

}  // namespace

Environment CurrentEnvironment() {
  Environment environment;
  for (char** entry = environ; *entry; ++entry) environment.emplace(Cut(*entry, '='));
  return environment;
}

std::string ExitStatus::ToString() const {
  return signal ? Format("signal {} ({})", signal, strsignal(signal))
                : Format("exit code {}", code);
}

Process::Process(const Command& command) : state_(std::make_shared<State>()) {
  Reaper& reaper = TheReaper();
  state_->pid = Launch(command).Start();
  reaper.children[state_->pid] = state_;
}

Process::~Process() {
  if (state_) KillGroup(SIGKILL);
}

pid_t Process::pid() const { return state_->pid; }

bool Process::exited() const { return state_->exited.is_set(); }

Task<ExitStatus> Process::Wait() {
  const std::shared_ptr<State> state = state_;
  co_await state->exited.Wait();
  co_return state->status;
}

uint64_t Process::peak_resident_bytes() const { return state_->peak_resident_bytes; }

void Process::Kill(int signal) const {
  if (!exited()) kill(pid(), signal);
}

void Process::KillGroup(int signal) const {
  if (!exited() && kill(-pid(), signal) != 0) Kill(signal);
}

Task<ProcessOutput> Capture(Command command, std::string input) {
  Pipe in;
  Pipe out;
  Pipe err;
  command.fds.insert({{0, in.reader.get()}, {1, out.writer.get()}, {2, err.writer.get()}});
  Process process(command);
  in.reader = Fd();
  out.writer = Fd();
  err.writer = Fd();
  ProcessOutput output;
  co_await All(Feed(std::move(in.writer), std::move(input)),
               Drain(std::move(out.reader), output.out), Drain(std::move(err.reader), output.err));
  output.status = co_await process.Wait();
  co_return output;
}

}  // namespace bulkhead
