// Finds the files that a job's `collect` patterns name.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/io/files.h"

namespace bulkhead::guest {

// Regular files below `root`, relative to it. Patterns are the shell's, with `**` for any number of
// folders; a folder that matches gives all that is in it.
std::set<Path> MatchFiles(const Path& root, const std::vector<std::string>& patterns);

}  // namespace bulkhead::guest
