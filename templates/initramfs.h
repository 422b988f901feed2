// The guest agent comes from the initramfs, not from the root image, so an image needs nothing of
// Bulkhead's in it and need not be rebuilt when the agent changes.
#pragma once

#include <string>

#include "templates/image.h"

namespace bulkhead {

// The agent as /init, and the image's kernel modules under /modules.
void WriteInitramfs(const Image& image, const Path& file);
std::string GuestAgentDigest();

}  // namespace bulkhead
