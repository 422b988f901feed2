// The driver for Firecracker, which needs KVM.
#pragma once

#include "worker/backends/firecracker/firecracker_program.h"
#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

// The disks of restored VMs must be on the file system of the jailer's folder.
std::unique_ptr<Vmm> NewFirecracker(FirecrackerProgram program, CpuTemplate cpu, DiskRates rates,
                                    Jailer& jailer);

}  // namespace bulkhead
