// Paths that come from someone else, and must stay inside a folder.
#pragma once

#include <string_view>

#include "base/io/files.h"

namespace bulkhead {

// Whether it is relative, names a file, and has no ".." or NUL.
bool IsContainedPath(std::string_view path);

// These make folders as needed, and follow no link that is below `folder`, so nothing outside it
// changes. They throw kInvalidArgument unless the path is contained.
Fd OpenFolderBelow(const Path& folder, const Path& path);
void WriteFileBelow(const Path& folder, std::string_view path, std::string_view bytes, mode_t mode);
void LinkBelow(const Path& folder, std::string_view path, const std::string& target);

// A file that takes its name only once it is whole.
class DraftBelow {
 public:
  DraftBelow(const Path& folder, std::string_view path, mode_t mode);
  DraftBelow(const DraftBelow&) = delete;
  ~DraftBelow();

  int fd() const { return file_.get(); }
  void Commit();

 private:
  std::string action_;
  Fd parent_;
  Path name_;
  std::string draft_;
  Fd file_;
};

}  // namespace bulkhead
