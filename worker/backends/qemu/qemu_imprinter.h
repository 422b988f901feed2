// Imprints of QEMU's emulator.
#pragma once

#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

// `machine` gives the jail and the command line of a VM that writes to its memory file, and whose
// disk has no limits.
std::unique_ptr<Imprinter> NewQemuImprinter(const Path& qemu, Jailer& jailer, DiskRates rates,
                                            std::function<JailSpec(const VmSpec&)> machine);

}  // namespace bulkhead
