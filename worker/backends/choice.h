// Decides how this host runs VMs.
#pragma once

#include "schemas/config.pb.h"
#include "templates/image.h"
#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

struct VmmChoice {
  std::shared_ptr<Jailer> jailer;
  std::unique_ptr<Vmm> vmm;
  // So that the sandboxes that a host paused under QEMU still resume once it has Firecracker.
  std::unique_ptr<Vmm> fallback;
  std::string why;                  // For the accelerator.
  std::string why_not_firecracker;  // Empty if it was chosen.
};

// Takes the first of Firecracker, QEMU with KVM and QEMU's emulator that the config allows and that
// works, or else throws. KVM works only if a guest really boots on it: on some hosts /dev/kvm opens
// and runs nothing. The trial's verdict is cached.
//
// The jails' files go below `folder`, or the cache if it is empty. Restored VMs need theirs on the
// same file system.
Task<VmmChoice> ChooseVmm(const Config& config, const Image& image, Path folder = {});

// The choice, and each layer of isolation that is missing.
Task<> LogChoice(const VmmChoice& choice);

}  // namespace bulkhead
