// Begins a machine's disk with the files of another's, which is how one without a block device
// reboots.
#pragma once

#include "base/io/files.h"

namespace bulkhead::guest {

// With their owners, modes, times, holes and hard links. `to` is an empty folder.
void CopySeed(const Path& from, const Path& to);

}  // namespace bulkhead::guest
