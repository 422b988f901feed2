// The kernel's modules. They come in the initramfs, so that a guest has them whatever its image.
#pragma once

#include <span>

namespace bulkhead::guest {

// Those that the agent needs to reach its root.
void LoadBootModules();
// Has the kernel ask the agent for the others when a program first needs them: FUSE, loop devices,
// tunnels, bridges and netfilter. To be called before the root is entered.
void OfferModules();
// What the agent does when it is run as `modprobe`. Returns the exit code.
int Modprobe(std::span<char*> arguments);

}  // namespace bulkhead::guest
