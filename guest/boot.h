// Turns the initramfs into a running system.
#pragma once

#include "base/io/fd.h"

namespace bulkhead::guest {

// The two folders that make up the root. No path leads to them.
struct Layers {
  Fd image;
  Fd own;
};

// Loads the modules, and moves into the root image with the VM's own disk laid over it.
Layers Boot();

}  // namespace bulkhead::guest
