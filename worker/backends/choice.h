// Decides how this host runs VMs.
#pragma once

#include "schemas/config.pb.h"
#include "templates/image.h"
#include "worker/backends/gvisor/runsc.h"
#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

struct VmmChoice {
  std::shared_ptr<Jailer> jailer;
  std::unique_ptr<Vmm> vmm;  // Null only if gVisor makes the new machines.
  // So that the sandboxes that a host paused under QEMU still resume once it has Firecracker.
  std::unique_ptr<Vmm> fallback;
  std::shared_ptr<const Runsc> runsc;
  bool gvisor_first = false;        // Otherwise it only resumes its snapshots.
  std::string why;                  // For the accelerator of `vmm`, or for there being none.
  std::string why_not_firecracker;  // Empty if it was chosen.
  std::string why_not_gvisor;       // Empty unless runsc is missing, or failed its trial.
  // The layers of isolation that new machines lack, each with what to do about it.
  std::vector<std::string> gaps;
};

// New machines go to the first of Firecracker, QEMU with KVM, gVisor and QEMU's emulator that the
// config allows and that works, or else this throws. KVM and gVisor work only if a guest really
// boots on them: on some hosts /dev/kvm opens and runs nothing. The trials' verdicts are cached.
//
// The jails' files go below `folder`, or the cache if it is empty. Restored VMs need theirs on the
// same file system.
Task<VmmChoice> ChooseVmm(const Config& config, const Image& image, Path folder = {});

// The choice, and each layer of isolation that is missing.
void LogChoice(const VmmChoice& choice);

}  // namespace bulkhead
