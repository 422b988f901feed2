// The files that a build was sent, in a tar file. They never become files of the host: their names
// are kept in memory, and their contents in one file that has no name.
#pragma once

#include "base/io/file_tree.h"

namespace bulkhead::recipe {

class Context final : public FileTree {
 public:
  // It blocks. Throws kInvalidArgument, also if the files take more than `limit` bytes.
  Context(const Path& tar_file, uint64_t limit);

  std::optional<FileFacts> Find(const Path& path) const override;
  std::set<std::string> List(const Path& folder) const override;
  std::string Read(const Path& file, uint64_t offset, size_t length) const override;

 private:
  struct Node {
    mode_t mode = 0;
    int64_t modified_at = 0;
    uint64_t offset = 0;  // In `contents_`, which also has the targets of links.
    uint64_t size = 0;
  };

  void Add(const Path& path, const Node& node);
  void Count(const Path& path);

  Fd contents_;
  // By the folder's path, a NUL, and the name, which keeps what a folder holds together.
  std::map<std::string, Node> nodes_;
  size_t bytes_of_names_ = 0;
};

}  // namespace bulkhead::recipe
