#include "worker/backends/jail/jail.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "worker/backends/jail/host_checks.h"

namespace bulkhead {

// What a VMM holds until its last process has gone.
struct Jailer::Cell {
  std::optional<VmUser> user;
  std::optional<VmmCgroup> cgroup;
  std::optional<TemporaryFolder> folder;
};

namespace {

constexpr uint32_t kFewestProcesses = 16;

Path RequireProgram(std::string_view name, std::string_view package) {
  if (auto found = FindProgram(name)) return std::filesystem::canonical(*found);
  Fail(Code::kNotFound, "{} is not installed; install the package {}", name, package);
}

struct stat StatusOf(const Path& file) {
  struct stat status{};
  Checked(stat(file.c_str(), &status), "inspect " + Quote(file.native()));
  return status;
}

// Root in a container often has only some.
void RequireCapabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  Checked(syscall(SYS_capget, &header, sets.data()), "read our capabilities");
  for (const auto& [number, name] : {std::pair{CAP_SYS_ADMIN, "SYS_ADMIN"},
                                     {CAP_SYS_PTRACE, "SYS_PTRACE"},
                                     {CAP_CHOWN, "CHOWN"},
                                     {CAP_DAC_OVERRIDE, "DAC_OVERRIDE"},
                                     {CAP_FOWNER, "FOWNER"},
                                     {CAP_KILL, "KILL"},
                                     {CAP_MKNOD, "MKNOD"}}) {
    if (!(sets[0].effective & CAP_TO_MASK(number)))
      Fail(Code::kPermissionDenied, "the worker lacks CAP_{}", name);
  }
}

// A killed process takes a moment to go. The limit is for hosts on which nobody reaps orphans.
Task<> AwaitEndOfGroup(pid_t group) {
  for (const Stopwatch waited; kill(-group, 0) == 0 && waited.Elapsed() < 30s;)
    co_await Sleep(20ms + waited.Elapsed() / 2);
}

}  // namespace

Jailer::JailedProcess::JailedProcess(Jailer& jailer, std::shared_ptr<Cell> cell,
                                     const Command& command, Fd info, Path inner_root)
    : jailer_(jailer),
      cell_(std::move(cell)),
      process_(command),
      info_(std::move(info)),
      inner_root_(std::move(inner_root)) {
  jailer_.groups_.insert(process_.pid());
  jailer_.TellReaper();
}

Jailer::JailedProcess::~JailedProcess() {  // NOLINT(bugprone-exception-escape): only if memory has
                                           // run out.
  Kill();
  UnregisterFromReaper();
  // A template keeps them, and the user id will be another VM's.
  for (const Fd& file : lent_) {
    if (fchown(file.get(), geteuid(), getegid()) == 0) fchmod(file.get(), 0600);
  }
  jailer_.vacating_.Spawn(
      [cell = std::move(cell_), group = process_.pid()] { return AwaitEndOfGroup(group); });
}

void Jailer::JailedProcess::Show(const Path& file) const {
  if (!cell_->user) return;
  const mode_t mode = StatusOf(file).st_mode;
  const mode_t needed = S_ISDIR(mode) ? S_IXOTH : S_IROTH;
  if (!(mode & needed))
    Checked(chmod(file.c_str(), mode | needed), "let a VMM read " + Quote(file.native()));
}

void Jailer::JailedProcess::Lend(Fd file) {
  // What is written to such a file counts as the writer's memory, and cannot be evicted.
  if (struct statfs system{};
      cell_->cgroup && fstatfs(file.get(), &system) == 0 && system.f_type == TMPFS_MAGIC) {
    cell_->cgroup->AllowMoreMemory(StatusOf(PathToFd(file.get())).st_size);
  }
  if (!cell_->user) return;
  Checked(fchown(file.get(), cell_->user->id(), cell_->user->id()), "give a VMM its file");
  lent_.push_back(std::move(file));
}

void Jailer::JailedProcess::Kill() { process_.KillGroup(SIGKILL); }

pid_t Jailer::JailedProcess::pid() {
  if (!pid_) {
    const std::string json = info_.ReadNow().value_or("");  // { "child-pid": 123, ...
    const std::string_view value = Trim(Cut(json, ':').second);
    pid_ = ParseNumber<pid_t>(value.substr(0, value.find_first_not_of("0123456789")));
  }
  if (!pid_ || process_.exited()) Fail(Code::kUnavailable, "the VMM is not running");
  return *pid_;
}

Task<ExitStatus> Jailer::JailedProcess::Wait() {
  const ExitStatus status = co_await process_.Wait();
  UnregisterFromReaper();
  co_return status;
}

void Jailer::JailedProcess::UnregisterFromReaper() {
  if (jailer_.groups_.erase(process_.pid()) > 0) jailer_.TellReaper();
}

Task<std::unique_ptr<Jailer>> Jailer::Open(Config::Jail config, Path parent) {
  std::unique_ptr<Jailer> jailer(new Jailer(config, parent));
  co_await jailer->ChooseUsers();
  try {
    jailer->file_server_.emplace();
  } catch (const Error& error) {
    jailer->why_no_served_files_ = error.what();
  }
  co_return jailer;
}

// Bubblewrap ties a jail to its parent only at the end of setting it up, so a parent that is killed
// just before leaves an orphan. The reaper closes that gap. It is sent the list of process groups
// whenever that changes, and when the pipe closes it kills those on the last list.
Jailer::Jailer(const Config::Jail& config, const Path& parent)
    : bubblewrap_(RequireProgram("bwrap", "bubblewrap")),
      users_(config.first_uid(), config.uid_count()),
      folder_(parent, "jails-") {
  ChooseCgroup(config);  // While we have no child.
  Pipe pipe;
  reaper_.emplace(
      Command{.argv = {"/bin/sh", "-c", "kill -s KILL -- $(tail -n 1)", "bulkhead-reaper"},
              .fds = {{0, pipe.reader.get()}},
              .outlives_us = true});
  to_reaper_ = std::move(pipe.writer);
}

void Jailer::ChooseCgroup(const Config::Jail& config) {
  if (config.max_processes() < kFewestProcesses)
    Fail(Code::kInvalidArgument, "jail.max_processes must be at least {}", kFewestProcesses);
  const std::optional<Path> delegated =
      config.cgroup().empty() ? SettleInDelegatedCgroup() : Path(config.cgroup());
  if (!delegated) {
    gaps_.emplace_back(
        "No cgroup limits a VMM's memory, CPU time or processes, because none is delegated to "
        "Bulkhead. Run it as a systemd unit with Delegate=yes, or set jail.cgroup.");
    return;
  }
  try {
    cgroup_.emplace(*delegated, config.max_processes());
  } catch (const Error& error) {
    if (!config.cgroup().empty()) {
      Fail(error.code(),
           "jail.cgroup must name a cgroup that this user may write to and that "
           "holds no process itself: {}",
           error.what());
    }
    gaps_.push_back(Format("No cgroup limits a VMM, because {} cannot be used: {}.",
                           delegated->native(), error.what()));
    return;
  }
  if (!cgroup_->missing_controllers().empty()) {
    gaps_.push_back(Format("A VMM's cgroup does not limit {}. Delegate that controller to {}.",
                           Join(cgroup_->missing_controllers(), " or "), delegated->native()));
  }
}

Task<> Jailer::ChooseUsers() {
  const auto try_own_users = [this]() -> Task<> {
    RequireCapabilities();
    setpriv_ = RequireProgram("setpriv", "util-linux");
    co_await Try();
  };
  if (geteuid() != 0) {
    gaps_.emplace_back(
        "Every VMM has the worker's user id on the host, so only namespaces keep it from that "
        "user's files. A worker that runs as root gives each VMM an id of its own.");
  } else if (const auto error = co_await Failure(try_own_users())) {
    if (error->code() == Code::kExhausted) throw Error(*error);
    setpriv_.clear();
    gaps_.push_back(Format(
        "Every VMM has root's user id on the host, because it cannot be given its own: {}. Give "
        "the worker all of root's rights, or else run it as an ordinary user.",
        error->what()));
  } else {
    co_return;
  }
  if (const auto error = co_await Failure(Try())) {
    Fail(Code::kPermissionDenied, "cannot make a jail: {}. Bubblewrap needs a user namespace. {}",
         error->what(), WhyNoUserNamespace());
  }
}

Task<> Jailer::Try() {
  Pipe complaints;
  const auto jailed = co_await Start(
      {.argv = {"/usr/bin/true"}, .fds = {{2, complaints.writer.get()}}, .limits = {64_MiB}});
  if (const ExitStatus status = co_await jailed->Wait(); !status.ok()) {
    const std::string text = FdStream(std::move(complaints.reader)).ReadNow().value_or("");
    Fail(Code::kPermissionDenied, "{}", text.empty() ? status.ToString() : Trim(text));
  }
  jailed->cell_.reset();  // It has gone, and a small range may need its id at once.
}

bool Jailer::can_hold_roots() const {
  struct statvfs system{};
  return statvfs(folder().c_str(), &system) == 0 && !(system.f_flag & (ST_NODEV | ST_NOEXEC));
}

JailGrant Jailer::AllocateResources(Cell& cell, const JailSpec& spec) {
  if (cgroup_) cell.cgroup.emplace(*cgroup_, spec.limits);
  if (!gives_own_users()) return {};
  JailGrant grant{.user = cell.user.emplace(users_).id(), .setpriv = setpriv_};
  if (!spec.firecracker_jailer.empty()) {
    grant.root = cell.folder.emplace(folder(), "root-").path();
  } else if (spec.kvm && can_hold_roots()) {
    // The host's node may be for root alone, or for a group that has other rights too.
    grant.kvm_device = cell.folder.emplace(folder(), "devices-") / "kvm";
    Checked(mknod(grant.kvm_device.c_str(), S_IFCHR | 0600, StatusOf("/dev/kvm").st_rdev),
            "make a device node");
    Checked(chown(grant.kvm_device.c_str(), *grant.user, *grant.user), "give a VMM its device");
  } else if (spec.kvm) {
    if (const gid_t group = StatusOf("/dev/kvm").st_gid; group != 0) grant.kvm_group = group;
  }
  return grant;
}

void Jailer::TellReaper() {
  std::string line;
  for (const pid_t group : groups_) line += Format("-{} ", group);
  line += '\n';
  std::ignore = write(to_reaper_.get(), line.data(), line.size());  // Without it, jails still work.
}

Task<std::unique_ptr<Jailer::JailedProcess>> Jailer::Start(JailSpec spec) {
  const auto cell = std::make_shared<Cell>();
  // Bubblewrap first reads further arguments from this pipe, so it waits until all is ready.
  const Pipe gate;
  Pipe info;
  const int gate_fd = spec.fds.empty() ? 3 : std::max(3, spec.fds.rbegin()->first + 1);
  std::unique_ptr<FileServer::Folder> served;
  if (spec.served && file_server_) {
    served = file_server_->NewFolder();
    for (const auto& [name, file] : *spec.served) served->Add(name, file);
    spec.mounts.push_back({served->path(), kServedFolder, /*writable=*/true});
  }
  Command command{.argv = BubblewrapArguments(spec, AllocateResources(*cell, spec)),
                  .fds = spec.fds};
  command.argv.insert(command.argv.begin(), {bubblewrap_, "--args", std::to_string(gate_fd),
                                             "--info-fd", std::to_string(gate_fd + 1)});
  command.fds[gate_fd + 1] = info.writer.get();
  command.fds[gate_fd] = gate.reader.get();
  auto jailed = std::make_unique<JailedProcess>(*this, cell, command, std::move(info.reader),
                                                InnerRoot(spec));

  if (served) spec.mounts.pop_back();  // It is open to the jail as it is.
  jailed->served_ = std::move(served);
  for (const JailSpec::Mount& mount : spec.mounts) {
    if (mount.writable && !std::filesystem::is_directory(mount.host)) {
      jailed->Lend(OpenFile(mount.host, O_RDONLY));
    } else {
      jailed->Show(mount.host);
    }
  }
  for (const int fd : spec.writable_fds) jailed->Lend(OpenFile(PathToFd(fd), O_RDONLY));
  if (cell->user && spec.limits.more_processes > 0) {
    // The kernel counts them by user, so this holds without a cgroup too.
    const rlimit most{2 * spec.limits.more_processes, 2 * spec.limits.more_processes};
    prlimit(jailed->process_.pid(), RLIMIT_NPROC, &most, nullptr);  // Fails only if ours is lower.
  }
  if (cell->cgroup) {
    // A move between groups can wait for milliseconds in the kernel.
    co_await Offload([members = cell->cgroup->members(), pid = jailed->process_.pid()] {
      WriteFile(members, std::to_string(pid));
    });
  }
  co_return jailed;
}

}  // namespace bulkhead
