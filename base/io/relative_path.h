// Paths that come from someone else, and must stay inside a folder.
#pragma once

#include <string_view>

#include "base/io/files.h"

namespace bulkhead {

// Whether it is relative, names a file, and has no ".." or NUL.
bool IsContainedPath(std::string_view path);

// Writes a file below `folder`, making folders as needed. It follows no link that is there, so
// nothing outside changes. kInvalidArgument unless the path is contained.
void WriteFileBelow(const Path& folder, std::string_view path, std::string_view bytes, mode_t mode);

}  // namespace bulkhead
