// The files of the drives in which a machine has its volumes.
#pragma once

#include <vector>

#include "base/io/files.h"

namespace bulkhead {

using DriveFiles = std::vector<Path>;

// `drives` with `volumes` in the first.
inline DriveFiles WithVolumes(DriveFiles drives, const DriveFiles& volumes) {
  for (size_t i = 0; i < volumes.size(); ++i) drives.at(i) = volumes[i];
  return drives;
}

}  // namespace bulkhead
