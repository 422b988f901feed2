// Finds the paths at which a mounted volume may differ from the version beneath it.
#pragma once

#include <sys/stat.h>

#include <map>

#include "base/io/files.h"

namespace bulkhead::guest {

struct VolumeFolders {
  Path lower;  // The version.
  Path upper;  // What was written over it, on the machine's own disk.
  Path merged;
};

struct ScannedPath {
  bool exists() const { return status.st_mode != 0; }

  struct stat status{};
  Path origin;             // The file of the version that it probably came from.
  bool is_origin = false;  // It is that file, in a folder that was renamed.
};

// Sockets and devices count as absent. It blocks.
std::map<std::string, ScannedPath> ScanVolume(const VolumeFolders& folders);

}  // namespace bulkhead::guest
