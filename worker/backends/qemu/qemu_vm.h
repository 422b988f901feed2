// One QEMU process in its jail, and the monitor that steers it.
#pragma once

#include "worker/backends/jail/console.h"
#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/vmm.h"
#include "worker/backends/qemu/preload/contract.h"
#include "worker/backends/qemu/qmp.h"
#include "worker/backends/qemu/write_tracker.h"

namespace bulkhead {

class QemuVm final : public MicroVm {
 public:
  explicit QemuVm(const VmSpec& spec);

  // Waits for nothing but the jail's launch. A copy of a process that may have had an egress
  // connection finds one that has just ended.
  Task<> Launch(Jailer& jailer, JailSpec jail, bool had_egress = false);
  Task<> Start(Jailer& jailer, JailSpec jail);
  // A VM that waits for LoadDevices.
  Task<> StartEmpty(Jailer& jailer, JailSpec jail);
  Task<> LoadDevices(std::string_view devices);
  Task<> LimitDisk(DiskRates rates);
  // One of its descriptors, or none. It may be anything, and blocks.
  static Fd Borrow(pid_t process, int descriptor);
  Task<> AwaitRecorder(std::function<void()> start) {
    return qmp_->AwaitRecorder(std::move(start));
  }
  pid_t pid() { return qemu_->pid(); }

  Task<Channels> Resume() override;
  Task<> Pause() override;
  Task<std::string> SaveDevices() override;

  Task<GuestMemory> Memory() override;
  void ForgetChanges() override { tracker_->Forget(); }
  Task<> MarkAllChanged() override;
  Task<> SwitchDisk(std::shared_ptr<ServedFile> disk) override;
  Task<> ResizeDisk(uint64_t bytes) override;
  void Kill() override { qemu_->Kill(); }
  Fd Connect(Channel channel) override;
  Task<ExitStatus> Wait() override { return qemu_->Wait(); }
  std::string LastWords() override { return console_ ? console_->LastWords() : ""; }

  SharedFd imprint_base;  // The last changes that the recorder wrote in full.

 private:
  Path SocketPath(Channel channel) const;
  Task<> OutlastFullDisk();

  Path folder_;
  ino_t memory_inode_;
  std::shared_ptr<WriteTracker> tracker_;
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
