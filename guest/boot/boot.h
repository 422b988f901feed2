// Turns the initramfs into a running system.
#pragma once

#include <vector>

#include "base/io/fd.h"

namespace bulkhead::guest {

// The folders that make up the root. No path leads to them.
struct Layers {
  std::vector<Fd> images;
  Fd own;
  Fd own_device;
};

// Loads the modules, and moves into the root image with the VM's own disk laid over it.
Layers Boot();
// Adds what a container runtime would, and an image that was made for one therefore lacks.
void FurnishRoot();

}  // namespace bulkhead::guest
