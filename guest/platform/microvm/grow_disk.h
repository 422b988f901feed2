// Lets the file system of the VM's own disk follow its device.
#pragma once

#include "base/async/task.h"
#include "base/io/fd.h"

namespace bulkhead::guest {

// Waits for the kernel to see that the device has `bytes`. `folder` is any on it.
Task<> GrowExt4(const Fd& device, const Fd& folder, uint64_t bytes);

}  // namespace bulkhead::guest
