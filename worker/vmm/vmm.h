// The boundary between the worker and a virtual machine monitor.
//
// It is shaped to fit both QEMU and Firecracker: every VMM runs in a jail, disks are raw files, a
// VM has no network card, and its channels can be opened again and again.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/async/task.h"
#include "base/io/process.h"

namespace bulkhead {

enum class Channel { kControl, kEgress };

// What a VM is made of.
struct VmSpec {
  uint32_t memory_mib = 0;
  Path root;    // The read-only image.
  Path disk;    // The VM's own, laid over it.
  Path folder;  // Private to the VM, for the driver's sockets. It is not visible in the jail.
  // The guest's memory. A booted VM writes to it, while a restored one maps it copy-on-write.
  int memory_fd = -1;
  uint32_t vcpus = 1;
  // Read-only images that lie between the root and the disk. The guest finds their order itself.
  std::vector<Path> layers;
};

struct BootFiles {
  Path kernel;
  Path initramfs;
};

// A restored VM's memory, as its VMM's process holds it.
struct GuestMemory {
  SharedFd file;
  uint64_t base = 0;
  // What may differ from the file that it was restored from. Blocks, and may run on any thread.
  std::function<std::vector<Extent>()> changed;
};

// Destroying it kills the VMM.
class Vm {
 public:
  virtual ~Vm() = default;

  virtual Task<> Resume() = 0;
  virtual Task<> Pause() = 0;
  // Of a paused VM: all its state but memory and disks.
  virtual Task<std::string> SaveDevices() = 0;

  virtual GuestMemory Memory() = 0;
  virtual void Kill() = 0;

  // The guest sees a channel's connections one after another.
  virtual Fd Connect(Channel channel) = 0;

  // Success means that the guest shut itself down.
  virtual Task<ExitStatus> Wait() = 0;
  // The last that the VMM and the guest's console said, for error messages.
  virtual std::string LastWords() = 0;
};

class Vmm {
 public:
  virtual ~Vmm() = default;

  virtual std::string name() const = 0;
  virtual std::string accelerator() const = 0;
  // All that a snapshot depends on: the VMM's version, the CPU model and the device layout.
  virtual std::string fingerprint() const = 0;

  // Both give a paused VM whose control channel may be connected.
  virtual Task<std::unique_ptr<Vm>> Boot(const VmSpec& spec, const BootFiles& files) = 0;
  // `patch`, if any, writes the pages in which the guest differs from `spec.memory_fd`.
  using MemoryPatch = std::function<Task<>(GuestMemory)>;
  virtual Task<std::unique_ptr<Vm>> Restore(const VmSpec& spec, std::string_view devices,
                                            const MemoryPatch& patch) = 0;
};

}  // namespace bulkhead
