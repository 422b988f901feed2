// Finds the changes to a file, or within a folder.
#pragma once

#include <sys/inotify.h>

#include <map>
#include <set>

#include "base/io/fd_stream.h"
#include "base/io/files.h"
#include "base/link/message_stream.h"
#include "guest/files/actor.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// A folder that appears is followed by all that it holds. One that goes takes all that with it.
class FolderWatch {
 public:
  struct Change {
    Path path;
    Notice::Kind kind;
    bool filled = false;  // It was written before it could be seen, as an upload is.
  };

  FolderWatch(const Actor& actor, const Path& path, bool recursive);

  // There may be none. Throws kExhausted if the kernel cannot keep track of all.
  Task<std::vector<Change>> Next();
  // Sends a `change` for each, until it is cancelled. Throws kNotFound once `path` has gone.
  Task<> Report(MessageStream& host);

 private:
  void Take(const inotify_event& notice, const std::string& name, std::vector<Change>& changes);
  // Watches a folder and all below it, and returns what they hold.
  std::vector<Path> Enter(const Path& top);
  bool Watch(const Path& folder);
  void Leave(const Path& top);

  const Actor& actor_;
  const Path root_;
  const bool recursive_;
  FdStream notices_;
  std::map<int, Path> paths_;  // By the kernel's id for the watch.
  std::map<Path, int> ids_;
  // What was reported on entering its folder, and whose own notice may still be in the queue.
  std::set<Path> found_;
  uint32_t upload_cookie_ = 0;  // Pairs the two halves of a draft's rename.
};

}  // namespace bulkhead::guest
