// Writes the files that a job or an exec brings with it, from the working folder.
#pragma once

#include <set>

#include "base/link/message_stream.h"
#include "guest/files/unlisted_file.h"
#include "guest/languages/script.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {

// Its calls throw kInvalidArgument if a path is another spelling of an earlier one.
class InputFiles {
 public:
  // All of a Bundle's. Changes the command to the name that its script got.
  Task<> ReceiveBundle(Spawn& spawn, std::unique_ptr<BlankScript> blank, MessageStream& host);
  // One that is staged. A script lasts as long as this object. `disk` is as for UnlistedFile.
  Task<> ReceiveStaged(const FileRequest& request, const Fd& disk, MessageStream& host);

  const std::vector<Path>& paths() const { return paths_; }

 private:
  Fd Create(const Path& path, bool executable);
  Fd CreateAsRoot(const Path& relative, mode_t mode) const;
  void Note(const Path& path, const Fd& file, bool executable);

  bool keeps_owners_ = false;       // Of the files that it overwrites.
  std::optional<Account> account_;  // Looked up only for more than a script.
  std::vector<Path> paths_;
  std::set<std::pair<dev_t, ino_t>> written_;
  std::optional<UnlistedFile> script_;
};

}  // namespace bulkhead::guest
