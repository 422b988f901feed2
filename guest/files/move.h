// Renames a file or folder as `mv -T` does, also from one file system to another.
#pragma once

#include "base/io/files.h"

namespace bulkhead::guest {

// Makes the folders that lead to `to`. Throws an Error, or std::filesystem's.
void Move(const Path& from, const Path& to);

}  // namespace bulkhead::guest
