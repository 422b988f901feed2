// Names for disk images, by what they hold. These block.
#pragma once

#include "base/io/files.h"

namespace bulkhead {

// Of its superblock alone: enough to tell the disks of one VM apart.
std::string DiskFingerprint(const Path& image);
// Of all of it, in 64 hexadecimal digits. It does not depend on which zeros are holes.
std::string DiskDigest(const Path& image);

}  // namespace bulkhead
