// One QEMU process in its jail, and the monitor that steers it.
#pragma once

#include "worker/backends/jail/console.h"
#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/vmm.h"
#include "worker/backends/qemu/qmp.h"

namespace bulkhead {

// The descriptors that QEMU is started with.
enum QemuFd { kMonitorFd = 3, kControlFd, kEgressFd, kMemoryFd, kLoadFd, kSaveFd };

class QemuVm final : public MicroVm {
 public:
  explicit QemuVm(const VmSpec& spec);

  // Waits for nothing but the jail's launch.
  Task<> Launch(Jailer& jailer, JailSpec jail);
  Task<> Start(Jailer& jailer, JailSpec jail);
  // A VM that waits for LoadDevices.
  Task<> StartEmpty(Jailer& jailer, JailSpec jail);
  Task<> LoadDevices(std::string_view devices);
  Task<> LimitDisk(DiskRates rates);
  pid_t pid() { return qemu_->pid(); }

  Task<Channels> Resume() override;
  Task<> Pause() override;
  Task<std::string> SaveDevices() override;

  GuestMemory Memory() override;
  // The host's page tables tell what was ever written, so nothing is forgotten.
  void ForgetChanges() override {}
  Task<> MarkChanged(std::vector<Extent>) override { co_return; }

  Task<> ResizeDisk(uint64_t bytes) override;
  void Kill() override { qemu_->Kill(); }
  Fd Connect(Channel channel) override;
  Task<ExitStatus> Wait() override { return qemu_->Wait(); }
  std::string LastWords() override { return console_ ? console_->LastWords() : ""; }

 private:
  Path SocketPath(Channel channel) const;
  Task<> OutlastFullDisk();

  Path folder_;
  uint64_t memory_bytes_;
  ino_t memory_inode_;
  Fd to_load_;
  Fd saved_;
  Fd first_control_;
  std::unique_ptr<Jailer::JailedProcess> qemu_;
  std::optional<Qmp> qmp_;
  std::optional<Console> console_;
  bool paused_ = true;  // By us.
  TaskSet tasks_;
};

}  // namespace bulkhead
