#pragma once

#include "base/io/files.h"

namespace bulkhead::guest {

// As `cp -a` does: with modes, times, holes, hard links, and where that is allowed, owners and
// extended attributes. `to` is absent, or an empty folder.
void CopyTree(const Path& from, const Path& to);

}  // namespace bulkhead::guest
