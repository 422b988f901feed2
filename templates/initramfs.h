// The guest agent comes from the initramfs, not from the root image, so an image needs nothing of
// Bulkhead's in it and need not be rebuilt when the agent changes.
#pragma once

#include <string>

#include "templates/image.h"

namespace bulkhead {

// The agent as /init, the image's kernel modules under /modules, and in /images the fingerprints of
// the disks that make up the root, lowest first.
void WriteInitramfs(const Image& image, const std::vector<Path>& root, const Path& file);
// What gVisor starts in: an EROFS image with the agent as /init.
void WriteAgentImage(const Path& file);

std::string GuestAgentDigest();

}  // namespace bulkhead
