#include "worker/backends/qemu/qemu_vm.h"

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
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
    : folder_(spec.folder),
      memory_bytes_(spec.memory_mib * 1_MiB),
      memory_inode_(InodeOf(spec.memory_fd)),
      saved_(NewMemoryFile()) {}

Task<> QemuVm::Launch(Jailer& jailer, JailSpec jail) {
  auto [monitor, qemu_monitor] = SocketPair();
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

GuestMemory QemuVm::Memory() { return MappedMemory(pid(), memory_inode_, memory_bytes_); }

Fd QemuVm::Connect(Channel channel) {
  if (channel == Channel::kControl && first_control_) return std::move(first_control_);
  return ConnectUnix(SocketPath(channel));
}

Path QemuVm::SocketPath(Channel channel) const {
  return folder_ / (channel == Channel::kControl ? "control" : "egress");
}

}  // namespace bulkhead
