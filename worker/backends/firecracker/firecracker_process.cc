#include "worker/backends/firecracker/firecracker_process.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/http/reader.h"
#include "base/io/socket.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr const char* kApiSocket = "/vm/run/api";
// For Firecracker itself and the disks' page cache.
constexpr uint64_t kFirecrackerOverhead = 128_MiB;
constexpr uint64_t kRoomForState = 16_MiB;

uint32_t SeccompFilters(const Path& thread) {
  const std::string status = ReadFile(thread / "status");
  for (const std::string_view line : Split(status, '\n')) {
    if (const auto [name, value] = Cut(line, ':'); name == "Seccomp_filters")
      return ParseNumber<uint32_t>(Trim(value)).value_or(0);
  }
  return 0;
}

Task<> AskFirecracker(Fd socket, RequestHead head, std::string body) {
  FdStream stream(std::move(socket));
  BufferedReader input(stream);
  HttpReader reader(input);
  head.headers.Add("Content-Type", "application/json");
  if (!body.empty()) head.headers.Add("Content-Length", std::to_string(body.size()));
  const std::string wire = Serialize(head) + body;
  co_await stream.Write(wire);
  if ((co_await reader.ReadResponse()).status / 100 == 2) co_return;
  const auto fault = nlohmann::json::parse(co_await reader.ReadWholeBody(4_KiB), nullptr, false);
  Fail(Code::kInternal, "Firecracker refused {} {}: {}", head.method, head.target,
       fault.contains("fault_message") ? fault["fault_message"].dump() : "it gave no reason");
}

}  // namespace

Task<std::unique_ptr<FirecrackerProcess>> FirecrackerProcess::Start(
    Jailer& jailer, const FirecrackerProgram& program, Plan plan) {
  std::unique_ptr<FirecrackerProcess> process(new FirecrackerProcess(jailer.folder()));
  const uint64_t memory = plan.memory_mib * 1_MiB;
  Pipe console;
  JailSpec jail{
      .argv = {program.path, "--api-sock", kApiSocket, "--level", "Warning"},
      .mounts = {{process->folder_ / "template", Path(kMemory).parent_path()},
                 {process->folder_ / "own", Path(kDisk).parent_path(), /*writable=*/true}},
      .kvm = true,
      .fds = {{1, console.writer.get()}, {2, console.writer.get()}},
      // During a snapshot, each page that has changed is there twice.
      .limits = {2 * memory + kFirecrackerOverhead, plan.vcpus},
      // In memory, because Firecracker syncs a snapshot while the guest is paused.
      .scratch = JailSpec::Scratch{Path(kApiSocket).parent_path(), memory + kRoomForState},
      .served = JailSpec::Served(),
      .firecracker_jailer = program.jailer};
  for (const JailSpec::Mount& mount : jail.mounts) MakeFolder(mount.host);
  jail.mounts.insert(jail.mounts.end(), plan.mounts.begin(), plan.mounts.end());
  process->console_.emplace(std::move(console.reader));
  process->jail_ = co_await jailer.Start(std::move(jail));
  if (const auto error = co_await Failure(WithDeadline(30s, "its start", process->AwaitApi())))
    Fail(Code::kInternal, "cannot start Firecracker: {}: {}", error->what(), process->LastWords());
  co_return process;
}

// Firecracker takes no socket from its parent, and gives no sign when its own is there.
Task<> FirecrackerProcess::AwaitApi() {
  for (const Stopwatch waited; !jail_->exited(); co_await Sleep(1ms + waited.Elapsed() / 16)) {
    try {
      co_return PinApi();
    } catch (const Error&) {
      continue;
    }
  }
  Fail(Code::kInternal, "it ended with {}", (co_await jail_->Wait()).ToString());
}

void FirecrackerProcess::PinApi() {
  run_folder_ = OpenFile(jail_->root() / Path(kApiSocket).parent_path().relative_path(),
                         O_PATH | O_DIRECTORY);
  api_ = PinSocket(kApiSocket);
  ucred peer{};
  socklen_t size = sizeof peer;
  Checked(
      getsockopt(ConnectUnix(PathToFd(api_.get())).get(), SOL_SOCKET, SO_PEERCRED, &peer, &size),
      "identify Firecracker");
  pid_ = peer.pid;
  handle_ = Fd(static_cast<int>(Checked(syscall(SYS_pidfd_open, pid_, 0), "hold Firecracker")));
}

Fd FirecrackerProcess::PinSocket(const Path& inside) const {
  return OpenFile(PathToFd(run_folder_.get()) / inside.filename(), O_PATH | O_NOFOLLOW);
}

void FirecrackerProcess::PinVsock() { vsock_ = PinSocket(kVsock); }

void FirecrackerProcess::LinkFiles(const Path& disk, int memory_fd) {
  const auto link = [](const Path& from, const Path& to) {
    Checked(linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW),
            "link a file into a jail");
    return to;
  };
  jail_->Lend(OpenFile(link(disk, folder_ / "own" / Path(kDisk).filename()), O_RDONLY));
  jail_->Show(link(PathToFd(memory_fd), folder_ / "template" / Path(kMemory).filename()));
}

void FirecrackerProcess::Serve(const Path& inside, std::shared_ptr<ServedFile> file) {
  jail_->Serve(inside.filename(), std::move(file));
  const Path link = folder_ / inside.parent_path().filename() / inside.filename();
  unlink(link.c_str());
  Checked(symlink((kServedFolder / inside.filename()).c_str(), link.c_str()),
          "link a file into a jail");
}

Fd FirecrackerProcess::NewFile(const Path& inside) const {
  const Path path = PathToFd(run_folder_.get()) / inside.filename();
  unlink(path.c_str());
  Fd file = OpenFile(path, O_RDWR | O_CREAT | O_EXCL);
  Checked(fchmod(file.get(), 0666), "share a file with Firecracker");
  return file;
}

// Each on a connection of its own, so that one that is cancelled leaves no reply for the next.
Task<> FirecrackerProcess::Call(std::string method, std::string path, std::string body) {
  RequestHead head{.method = std::move(method), .target = std::move(path)};
  co_await WithDeadline(
      2min, "Firecracker's answer",
      AskFirecracker(ConnectUnix(PathToFd(api_.get())), std::move(head), std::move(body)));
}

Fd FirecrackerProcess::DialGuest(uint32_t port) const {
  Fd socket = ConnectUnix(PathToFd(vsock_.get()));
  WriteAll(socket.get(), Format("CONNECT {}\n", port));
  return socket;
}

void FirecrackerProcess::Signal(int signal) const {
  if (syscall(SYS_pidfd_send_signal, handle_.get(), signal, nullptr, 0) != 0)
    Fail(Code::kUnavailable, "Firecracker has exited");
}

// Each thread loads its own, the API's before its first answer. Ours are inherited.
bool FirecrackerProcess::has_seccomp_filter() const {
  for (const auto& thread : std::filesystem::directory_iterator(Format("/proc/{}/task", pid_))) {
    if (SeccompFilters(thread) > SeccompFilters("/proc/self")) return true;
  }
  return false;
}

}  // namespace bulkhead
