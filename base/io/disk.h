// What a file system has room for, and what it keeps through a power cut. These calls block.
#pragma once

#include "base/io/files.h"

namespace bulkhead {

struct DiskSpace {
  uint64_t capacity = 0;
  uint64_t free = 0;  // For a user who is not root. Nothing, if no more files can be made.
};

// Of the file system that holds `path`, or would once it was made.
DiskSpace DiskSpaceAt(const Path& path);

// A file's contents, or a folder's names.
void Sync(const Path& path);

// As MakeFolder, but the names of the new folders are synced.
void MakeFolderDurably(const Path& path);

}  // namespace bulkhead
