// Keeps track of the pages that the next snapshot has to store. These may be used from any thread.
#pragma once

#include <mutex>
#include <unordered_map>

#include "base/io/extent_set.h"
#include "snapshots/pages.h"

namespace bulkhead {

// A VM runs on while its snapshot is stored, and that may fail. So a change is forgotten only once
// a snapshot that has it is safe.
class ChangeLog {
 public:
  void Add(Extent written);
  void Add(const std::vector<Extent>& written);
  // All that is not yet safe.
  std::vector<Extent> Collect();
  // What was last collected is safe.
  void Forget();

 private:
  std::mutex mutex_;
  ExtentSet uncollected_;
  ExtentSet collected_;
};

// Finds changes by comparing pages with how they last were, for where nothing reports writes. It is
// quick, but takes time by the size of what it looks at. These calls block.
class PageHashes {
 public:
  // Of the pages in `extents`, adds to the log those that are new to it or differ.
  void Compare(const PageFile& source, const std::vector<Extent>& extents, ChangeLog& log);
  // The same for all of a sparse file, and for what has become a hole in it.
  void CompareFile(const PageFile& source, ChangeLog& log);

 private:
  std::mutex mutex_;
  std::unordered_map<uint32_t, std::array<uint64_t, 2>> hashes_;
  ExtentSet ever_data_;
};

}  // namespace bulkhead
