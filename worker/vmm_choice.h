// Decides how this host runs VMs.
#pragma once

#include "schemas/config.pb.h"
#include "templates/image.h"
#include "worker/vmm/jail.h"
#include "worker/vmm/vmm.h"

namespace bulkhead {

struct VmmChoice {
  std::unique_ptr<Vmm> vmm;
  std::string why;
};

// Takes KVM only if a guest really boots on it: on some hosts /dev/kvm opens and runs nothing. The
// trial's verdict is cached. An accelerator that the config names is used, or else this throws.
Task<VmmChoice> ChooseVmm(const Config& config, const Image& image, Jailer& jailer);

}  // namespace bulkhead
