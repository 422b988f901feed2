// A VM in a Firecracker process: the calls that boot, load, pause and save it.
#pragma once

#include "worker/backends/firecracker/firecracker_process.h"
#include "worker/backends/microvm/mapped_memory.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

class FirecrackerVm final : public MicroVm {
 public:
  static constexpr const char* kKernel = "/vm/kernel";
  static constexpr const char* kInitramfs = "/vm/initramfs";
  // The root, the layers and the volume drives, with their places in the jail.
  static std::vector<JailSpec::Mount> Images(const VmSpec& spec);

  FirecrackerVm(std::unique_ptr<FirecrackerProcess> process, const VmSpec& spec);

  // One of these comes first.
  Task<> Configure(const VmSpec& spec, const CpuTemplate& cpu, const DiskRates& rates);
  Task<> Load(const VmSpec& spec, std::string_view devices, const DiskRates& rates);

  Task<Channels> Resume() override;
  Task<> Pause() override;
  Task<std::string> SaveDevices() override;

  Task<GuestMemory> Memory() override;
  void ForgetChanges() override;
  Task<> MarkAllChanged() override;
  Task<> SwitchDisk(std::shared_ptr<ServedFile> disk) override;

  Task<> ResizeDisk(uint64_t bytes) override;
  void Kill() override { process_->jail().Kill(); }
  Fd Connect(Channel channel) override;
  Task<ExitStatus> Wait() override { return process_->jail().Wait(); }
  std::string LastWords() override { return process_->LastWords(); }

 private:
  enum class State {
    kConfigured,
    kRunning,
    kStopped,  // By a signal.
    kSaved,    // Paused by the API, with a reset of its vsock waiting for the guest.
  };

  std::unique_ptr<FirecrackerProcess> process_;
  const uint64_t memory_bytes_;
  State state_ = State::kConfigured;
  // A sparse file as large as the memory. Each snapshot writes the pages dirtied since the last.
  SharedFd changes_;
  SharedFd booted_memory_;
  std::shared_ptr<const MappedMemory> mapped_;  // Of one that was loaded.
  TaskSet tasks_;
};

}  // namespace bulkhead
