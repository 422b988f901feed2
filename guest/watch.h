// Reports the changes to a file, or within a folder.
#pragma once

#include <map>

#include "base/io/fd_stream.h"
#include "base/io/files.h"
#include "base/link/message_stream.h"

namespace bulkhead::guest {

class FolderWatch {
 public:
  FolderWatch(const Path& path, bool recursive);

  // Until it is cancelled, or the kernel's queue of changes has overflowed.
  Task<> Report(MessageStream& host);

 private:
  // Returns what a folder that is watched recursively holds already.
  std::vector<Path> Add(const Path& path);

  FdStream notices_;
  bool recursive_;
  std::map<int, Path> watched_;
};

}  // namespace bulkhead::guest
