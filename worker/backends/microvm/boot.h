// Boots a VM from nothing. Only templates, builds and disk-only resumes do; the rest is restored.
#pragma once

#include "schemas/config.pb.h"
#include "schemas/template.pb.h"
#include "templates/image.h"
#include "worker/backends/microvm/vmm.h"
#include "worker/machines/machine.h"
#include "worker/machines/template_cache.h"

namespace bulkhead {

// Its disk is the file "disk" in the folder.
VmSpec SpecOf(const Blueprint& blueprint, const Path& folder, int memory_fd);

// Boots the kernel of `base`, with the guest's memory in `memory_fd`, and gives the machine once
// its agent answers. The disk is made if it is not there.
Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& base, const Blueprint& blueprint,
                                           TemporaryFolder folder, int memory_fd);

}  // namespace bulkhead
