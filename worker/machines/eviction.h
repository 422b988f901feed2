// Which of a worker's images and snapshots of templates make way. All can be had again.
#pragma once

#include <set>

#include "base/clock.h"
#include "base/io/files.h"

namespace bulkhead {

// A file, or a folder of them.
struct CachedFile {
  Path path;
  uint64_t bytes = 0;
  Duration unused_for{};
};

struct CacheLimits {
  uint64_t bytes = 0;
  Duration age{};
};

// It blocks.
std::vector<CachedFile> ListCachedFiles(const std::vector<Path>& folders);
// What is in use counts, but stays.
std::vector<Path> ChooseEvictions(std::vector<CachedFile> files, const std::set<Path>& in_use,
                                  CacheLimits limits);

}  // namespace bulkhead
