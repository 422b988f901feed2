// Finds the changes to a file, or within a folder.
#pragma once

#include <map>

#include "base/io/fd_stream.h"
#include "base/io/files.h"
#include "base/link/message_stream.h"
#include "guest/actor.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

class FolderWatch {
 public:
  struct Change {
    // An upload appears whole, so it is CREATED even if there was such a file before.
    enum class Upload { kNone, kNew, kReplacing };

    Path path;
    Notice::Kind kind;
    Upload upload = Upload::kNone;
  };

  FolderWatch(const Actor& actor, const Path& path, bool recursive);

  // There may be none. Throws kExhausted if the kernel's queue of changes has overflowed.
  Task<std::vector<Change>> Next();
  // Sends a `change` for each, until it is cancelled.
  Task<> Report(MessageStream& host);

 private:
  // Returns what a folder that is watched recursively holds already.
  std::vector<Path> Add(const Path& path);

  const Actor& actor_;
  FdStream notices_;
  bool recursive_;
  std::map<int, Path> watched_;
  uint32_t upload_cookie_ = 0;  // Pairs the two halves of a draft's rename.
  Change::Upload upload_ = Change::Upload::kNone;
};

}  // namespace bulkhead::guest
