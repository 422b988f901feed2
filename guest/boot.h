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
// Ends every process, and leaves the own disk fit to be a layer of an image.
void Seal(const Layers& layers);

}  // namespace bulkhead::guest
