// Writes the files that come with a Run, the first of which is its script if it has one.
#pragma once

#include <set>

#include "guest/languages/script.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {

class InputFiles {
 public:
  // Makes the script, and changes `run` to the name that it got.
  InputFiles(Run& run, std::unique_ptr<BlankScript> blank);

  // Throws kInvalidArgument if its path is another spelling of an earlier one.
  void Take(const FilePiece& piece);
  const std::vector<Path>& paths() const { return paths_; }

 private:
  Fd Create(const Path& path, bool executable);
  Fd CreateAsRoot(const Path& relative, mode_t mode) const;

  const Run& run_;
  std::optional<Account> account_;  // Looked up only for more than a script.
  std::vector<Path> paths_;
  std::set<std::pair<dev_t, ino_t>> written_;
  Fd file_;
};

}  // namespace bulkhead::guest
