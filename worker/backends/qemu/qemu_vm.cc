#include "worker/backends/qemu/qemu_vm.h"

#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/async/lanes.h"
#include "base/bytes.h"
#include "base/io/socket.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {
namespace {

// The pipe is closed afterwards, so that a state that is cut short is not waited for.
Task<> PourInto(Fd pipe, std::string_view bytes) {
  FdStream stream(std::move(pipe));
  co_await stream.Write(bytes);
}

}  // namespace

QemuVm::QemuVm(const VmSpec& spec)
    : folder_(spec.folder), memory_inode_(InodeOf(spec.memory_fd)), saved_(NewMemoryFile()) {}

Task<> QemuVm::Launch(Jailer& jailer, JailSpec jail, bool had_egress) {
  auto [monitor, qemu_monitor] = SocketPair();
  // An earlier try may have left them.
  for (const Channel channel : {Channel::kControl, Channel::kEgress})
    unlink(SocketPath(channel).c_str());
  const Fd control = ListenUnix(SocketPath(Channel::kControl));
  const Fd egress = ListenUnix(SocketPath(Channel::kEgress));
  Pipe console;
  jail.fds.insert({{1, console.writer.get()},
                   {2, console.writer.get()},
                   {kMonitorFd, qemu_monitor.get()},
                   {kControlFd, control.get()},
                   {kEgressFd, egress.get()},
                   {kSaveFd, saved_.get()}});
  // Connected from the start, as it was in the snapshot, so the guest never sees it drop.
  first_control_ = ConnectUnix(SocketPath(Channel::kControl));
  if (had_egress) ConnectUnix(SocketPath(Channel::kEgress));
  qemu_ = co_await jailer.Start(std::move(jail));
  qmp_.emplace(std::move(monitor));
  console_.emplace(std::move(console.reader));
  tasks_.Spawn(Discard(Failure(OutlastFullDisk())));
}

// A guest that was told of the host's full disk would drop what it was writing. So QEMU stops it
// instead, and tries the write again whenever it goes on.
Task<> QemuVm::OutlastFullDisk() {
  for (;;) {
    co_await qmp_->AwaitStopByDisk();
    co_await Sleep(1s);
    if (!paused_) co_await qmp_->Execute("cont");
  }
}

Task<> QemuVm::Start(Jailer& jailer, JailSpec jail) {
  co_await Launch(jailer, std::move(jail));
  co_await qmp_->Execute("qmp_capabilities");
}

Task<> QemuVm::StartEmpty(Jailer& jailer, JailSpec jail) {
  Pipe state;  // From version 11, QEMU takes no file as "fd:", and before 8.2 it has no "file:".
  to_load_ = std::move(state.writer);
  jail.fds[kLoadFd] = state.reader.get();
  jail.argv.insert(jail.argv.end(), {"-incoming", "defer"});
  co_await Start(jailer, std::move(jail));
}

Task<> QemuVm::LoadDevices(std::string_view devices) {
  const nlohmann::json events = {{"capability", "events"}, {"state", true}};
  co_await qmp_->Execute("migrate-set-capabilities",
                         {{"capabilities", nlohmann::json::array({events})}});
  co_await qmp_->Execute("migrate-incoming", {{"uri", Format("fd:{}", +kLoadFd)}});
  co_await WithDeadline(30s, "loading a VM's devices",
                        All(PourInto(std::move(to_load_), devices), qmp_->AwaitMigration()));
}

Task<> QemuVm::LimitDisk(DiskRates rates) {
  co_await qmp_->Execute("block_set_io_throttle", {{"device", "disk"},
                                                   {"bps", rates.bytes_per_second},
                                                   {"iops", rates.operations_per_second},
                                                   {"bps_rd", 0},
                                                   {"bps_wr", 0},
                                                   {"iops_rd", 0},
                                                   {"iops_wr", 0}});
}

Task<Vm::Channels> QemuVm::Resume() {
  paused_ = false;
  co_await qmp_->Execute("cont");
  co_return Channels::kKept;
}

Task<> QemuVm::Pause() {
  paused_ = true;
  co_await qmp_->Execute("stop");
}

Task<std::string> QemuVm::SaveDevices() {
  // Despite its name this needs no Xen. It is the one way to save a VM without its memory.
  co_await qmp_->Execute("xen-save-devices-state",
                         {{"filename", Format("/proc/self/fd/{}", +kSaveFd)}, {"live", false}});
  Checked(lseek(saved_.get(), 0, SEEK_SET), "seek");
  co_return ReadAll(saved_.get(), 16_MiB);
}

Task<> QemuVm::ResizeDisk(uint64_t bytes) {
  co_await qmp_->Execute("block_resize", {{"device", "disk"}, {"size", bytes}});
}

Task<GuestMemory> QemuVm::Memory() {
  if (!tracker_) {
    tracker_ = co_await Offload([process = pid(), inode = memory_inode_] {
      return std::make_shared<WriteTracker>(MappedMemory(process, kServedMemory, inode),
                                            Borrow(process, kFaultsFd));
    });
  }
  co_return GuestMemory{tracker_->memory().file, tracker_->memory().base,
                        [tracker = tracker_] { return tracker->Collect(); }};
}

Task<> QemuVm::MarkAllChanged() {
  co_await Memory();
  co_await Offload(Lane::kUrgent, [tracker = tracker_] { tracker->AddAllWritten(); });
}

Task<> QemuVm::SwitchDisk(std::shared_ptr<ServedFile> disk) {
  qemu_->Serve("disk", std::move(disk));
  const nlohmann::json unsafe = {{"no-flush", true}};
  co_await qmp_->Execute(
      "blockdev-add",
      {{"driver", "file"}, {"node-name", "served"}, {"filename", kServedDisk}, {"cache", unsafe}});
  const nlohmann::json own = {
      {"driver", "raw"}, {"node-name", "own"}, {"file", "served"}, {"cache", unsafe}};
  co_await qmp_->Execute("blockdev-reopen", {{"options", nlohmann::json::array({own})}});
}

Fd QemuVm::Borrow(pid_t process, int descriptor) {
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  return Fd(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), descriptor, 0)));
}

Fd QemuVm::Connect(Channel channel) {
  if (channel == Channel::kControl && first_control_) return std::move(first_control_);
  return ConnectUnix(SocketPath(channel));
}

Path QemuVm::SocketPath(Channel channel) const {
  return folder_ / (channel == Channel::kControl ? "control" : "egress");
}

}  // namespace bulkhead
