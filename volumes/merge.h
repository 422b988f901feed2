// Applies what a machine has changed to a volume that others may have changed since, path by path.
//
// The later change to a file takes its name, and the other is kept beside it. A removal spares what
// its maker has not seen. Each inode has the stamp of the save that last wrote it, which tells
// whether the machine has seen it.
#pragma once

#include "volumes/editor.h"

namespace bulkhead {

struct PathChange {
  ErofsInode attributes;  // A mode of 0 removes it.
  PageRun contents;
  uint64_t last_saved = 0;  // The stamp with which this writer last saved the path.
  uint32_t file = 0;        // The same for all names of one file.
};
using PathChanges = std::map<std::string, PathChange>;

// The changes are to `mounted`, and their contents are in `staged`. Conflicts go in the version.
Task<> Merge(VolumeEditor& volume, VolumeTree& mounted, const PathChanges& changes,
             ChunkRef staged);

}  // namespace bulkhead
