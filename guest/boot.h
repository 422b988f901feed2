// Turns the initramfs into a running system.
#pragma once

namespace bulkhead::guest {

// Loads the modules, and moves into the root image with the VM's own disk laid over it.
void Boot();

}  // namespace bulkhead::guest
