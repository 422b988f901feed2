// The boundary between the microVM backend and a virtual machine monitor.
//
// It is shaped to fit both QEMU and Firecracker: every VMM runs in a jail, disks are raw files, a
// VM has no network card, and its channels can be opened again and again.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/async/task.h"
#include "base/io/process.h"
#include "worker/backends/jail/file_server.h"
#include "worker/backends/microvm/lineage.h"
#include "worker/machines/machine.h"

namespace bulkhead {

// What a VM is made of.
struct VmSpec {
  uint32_t memory_mib = 0;
  Path root;    // The read-only image.
  Path disk;    // The VM's own, laid over it.
  Path folder;  // Private to the VM, for the driver's sockets. It is not visible in the jail.
  // The guest's memory. A booted VM has written to it by the time that its devices are saved. A
  // restored one maps it copy-on-write, and takes it from Vmm::HoldMemory.
  int memory_fd = -1;
  uint32_t vcpus = 1;
  // Read-only images that lie between the root and the disk. The guest finds their order itself.
  std::vector<Path> layers;
  DriveFiles volume_drives;
  bool balloon = true;
  // If set, a restored VM has these in place of `memory_fd` and `disk`.
  std::shared_ptr<ServedFile> served_memory;
  SharedFd served_parts;  // The Extents outside of which that is the same as `memory_fd`.
  std::shared_ptr<ServedFile> served_disk;
};

// For each VM's own disk. Zero is no limit.
struct DiskRates {
  uint64_t bytes_per_second = 0;
  uint64_t operations_per_second = 0;
};

struct BootFiles {
  Path kernel;
  Path initramfs;
};

// Where a restored VM's pages can be read, once its devices are saved.
struct GuestMemory {
  SharedFd file;
  uint64_t base = 0;
  // At least those written since the restore, or since MicroVm::ForgetChanges. Only they can be
  // read. Blocks, and may run on any thread.
  std::function<std::vector<Extent>()> changed;
};

class MicroVm : public Vm {
 public:
  // Of a paused VM: all its state but memory and disks, which are still from now until it resumes.
  virtual Task<std::string> SaveDevices() = 0;
  virtual Task<GuestMemory> Memory() = 0;
  // The changes so far are safely stored. Until then each snapshot includes those of the last.
  virtual void ForgetChanges() = 0;
  // Counts all that it has written since the restore as changed, because a snapshot was damaged.
  virtual Task<> MarkAllChanged() = 0;
  // Once its devices are saved: has it use this file, which has the same content, as its disk.
  virtual Task<> SwitchDisk(std::shared_ptr<ServedFile> disk) = 0;
  // Tells the guest that the file of its disk has grown to this size.
  virtual Task<> ResizeDisk(uint64_t bytes) = 0;

  Lineage lineage;
};

// Of a machine that this backend made.
inline MicroVm& MicroVmOf(Machine& machine) { return dynamic_cast<MicroVm&>(machine.vm()); }

// For the `changes` that a worker keeps. A VM's first take 15 to 40 MiB.
constexpr uint64_t kMostImprintBytes = 256_MiB;

struct Imprint {
  SharedFd process;
  SharedFd filter;
  SharedFd touches;  // May be null.
  SharedFd changes;  // Null for a template's.
  SharedFd base;     // Earlier changes that those build on. May be null.
};

// Starts VMs as copies of an emulator that has run them already. See
// worker/backends/qemu/imprint/layout.h.
class Imprinter {
 public:
  struct Recording {
    std::unique_ptr<Vm> vm;
    // Ends the VM, which is paused, and leaves its imprint.
    std::function<Task<>()> finish;
  };

  virtual ~Imprinter() = default;

  // All of the host that an imprint depends on, beyond the VMM's fingerprint.
  virtual std::string needs() const = 0;

  // Restores a paused VM that writes to `spec.memory_fd`. Its imprint goes in `folder`.
  virtual Task<Recording> Record(const VmSpec& spec, std::string_view devices, Path folder) = 0;
  // The folder may be removed afterwards.
  virtual Imprint Hold(const Path& folder) = 0;
  // A paused VM, whose memory and disk must be as the recording left them.
  virtual Task<std::unique_ptr<Vm>> Revive(const VmSpec& spec, const Imprint& imprint) = 0;
  // Of a VM that was revived from `earlier`, and whose devices have just been saved. It runs on,
  // even if this fails.
  virtual Task<Imprint> RecordChanges(Vm& vm, const Imprint& earlier) = 0;
  // The pages that a revived VM has used so far, as an Imprint's `touches`.
  virtual Task<SharedFd> Touches(Vm& vm) = 0;
};

// Adds the VM's last words to the error, if a step of its start fails.
Task<> Explained(Vm& vm, Task<> step);

class Vmm {
 public:
  virtual ~Vmm() = default;

  virtual std::string name() const = 0;
  virtual std::string accelerator() const = 0;
  // All that a snapshot depends on: the VMM's version, the CPU model and the device layout.
  virtual std::string fingerprint() const = 0;
  // What earlier releases of Bulkhead wrote in the snapshots that they made with this VMM.
  virtual std::vector<std::string> earlier_fingerprints() const { return {}; }
  // All of those.
  std::vector<std::string> Restorable() const;
  // The layers of its isolation that are missing on this host, each with what to do about it.
  virtual Task<std::vector<std::string>> Gaps() = 0;

  // The file as a VmSpec::memory_fd to restore from, which no VMM can change. It may be removed
  // afterwards, but not written.
  virtual Task<SharedFd> HoldMemory(Path file) = 0;
  // Both give a paused VM.
  virtual Task<std::unique_ptr<Vm>> Boot(const VmSpec& spec, const BootFiles& files) = 0;
  virtual Task<std::unique_ptr<Vm>> Restore(const VmSpec& spec, std::string_view devices) = 0;

  // Null unless it emulates, and may use imprints.
  virtual Imprinter* imprinter() { return nullptr; }
};

}  // namespace bulkhead
