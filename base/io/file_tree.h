// Files to read, wherever they are kept. These calls block.
#pragma once

#include <map>
#include <set>

#include "base/io/files.h"

namespace bulkhead {

struct FileFacts {
  mode_t mode = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  int64_t modified_at = 0;
  uint64_t size = 0;
  dev_t device = 0;
  std::optional<std::pair<dev_t, ino_t>> identity;  // Of a file that has several names.
  std::string target;                               // Of a symbolic link.
};

using FileAttributes = std::map<std::string, std::string>;
// The extended ones. None if the file system has none.
FileAttributes ReadAttributes(const Path& file);

// Paths are from the top, which is the empty one, and lead through no link.
class FileTree {
 public:
  virtual ~FileTree() = default;

  virtual std::optional<FileFacts> Find(const Path& path) const = 0;
  virtual std::set<std::string> List(const Path& folder) const = 0;
  virtual std::string Read(const Path& file, uint64_t offset, size_t length) const = 0;
  virtual FileAttributes AttributesOf(const Path& /*path*/) const { return {}; }
};

class FolderTree : public FileTree {
 public:
  explicit FolderTree(const Path& top) : top_(top / ".") {}

  std::optional<FileFacts> Find(const Path& path) const override;
  std::set<std::string> List(const Path& folder) const override;
  std::string Read(const Path& file, uint64_t offset, size_t length) const override;
  FileAttributes AttributesOf(const Path& path) const override;

 private:
  const Path top_;
};

}  // namespace bulkhead
