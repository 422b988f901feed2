// Lets the file system of the VM's own disk follow its device.
#pragma once

#include "base/async/task.h"
#include "guest/boot/boot.h"

namespace bulkhead::guest {

// Waits for the kernel to see that the device has `bytes`.
Task<> GrowDisk(const Layers& layers, uint64_t bytes);

}  // namespace bulkhead::guest
