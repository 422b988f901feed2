// The driver for QEMU's microvm machine, which runs with KVM or, anywhere, by emulation.
#pragma once

#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

enum class Accelerator { kKvm, kTcg, kTcgWithImprints };

struct QemuProgram {
  // Throws, naming the package, if QEMU is not installed.
  static Task<QemuProgram> Find();

  Path path;
  Path firmware;  // A folder.
  std::string version;
};

std::unique_ptr<Vmm> NewQemu(QemuProgram program, Accelerator accelerator, DiskRates rates,
                             Jailer& jailer);

}  // namespace bulkhead
