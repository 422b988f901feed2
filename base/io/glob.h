// Finds files by the shell's patterns, in a tree that may be on another machine.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

struct FolderEntry {
  enum Kind { kFile, kFolder, kLinkToFolder };  // A link to a file is a file.

  std::string name;
  Kind kind;
};

// Gives what is in a folder, whose path is relative to the tree's root; nothing if it cannot be
// read.
using ListFolder = std::function<Task<std::vector<FolderEntry>>(const Path&)>;

// The same for a folder of this machine. It blocks.
std::vector<FolderEntry> ListLocalFolder(const Path& folder);

// Regular files, relative to the root. `**` stands for any number of folders, and a folder that
// matches gives all that is in it. No folder is listed twice.
Task<std::set<Path>> MatchFiles(std::vector<std::string> patterns, ListFolder list);

}  // namespace bulkhead
