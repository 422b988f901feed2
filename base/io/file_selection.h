// The files of a tree that some patterns mean, as Docker's COPY reads them.
//
// A link that a pattern names or leads through is followed, as if the tree's top were the root.
// Links inside a folder are not.
#pragma once

#include <deque>
#include <span>

#include "base/io/file_tree.h"
#include "base/io/ignore_rules.h"

namespace bulkhead {

struct SelectedFile {
  Path path;
  // From the destination. A folder that a pattern names stands for what is in it, and is ".".
  Path name;
  FileFacts facts;
  bool alone = false;  // A pattern names it, and it is no folder.
};

class FileSelection {
 public:
  // With `keep_parents`, names are whole paths, from the top or from a "/./" in the pattern.
  FileSelection(const FileTree& tree, IgnoreRules excluded, bool keep_parents)
      : tree_(tree), excluded_(std::move(excluded)), keep_parents_(keep_parents) {}

  // False if it has no wildcard and names nothing.
  bool Add(std::string_view pattern);
  // Each folder comes before what it holds.
  std::optional<SelectedFile> Next();

 private:
  struct Pending {
    std::string path;
    std::string name;
    bool alone = false;
    bool with_contents = true;
  };

  std::optional<Path> Follow(Path folder, const Path& path, int& links) const;
  void Match(const Path& path, const Path& written, std::span<const Path> pattern);
  void Take(const Path& path, const Path& written);

  const FileTree& tree_;
  const IgnoreRules excluded_;
  const bool keep_parents_;
  size_t hidden_parts_ = 0;  // Of the present pattern.
  size_t places_tried_ = 0;
  std::set<std::string> parents_;
  std::deque<Pending> pending_;
};

}  // namespace bulkhead
