// The driver for Firecracker, which needs KVM.
#pragma once

#include "worker/vmm/firecracker_program.h"
#include "worker/vmm/jail.h"
#include "worker/vmm/vmm.h"

namespace bulkhead {

// The disks of restored VMs must be on the file system of the jailer's folder.
std::unique_ptr<Vmm> NewFirecracker(FirecrackerProgram program, CpuTemplate cpu, DiskRates rates,
                                    Jailer& jailer);

}  // namespace bulkhead
