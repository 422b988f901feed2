// A VMM's private mapping of its guest's memory, seen from outside. All of this blocks.
#pragma once

#include <sys/types.h>

#include "snapshots/pages.h"

namespace bulkhead {

class MappedMemory {
 public:
  struct Mapping {
    uint64_t address;
    Extent of_file;
  };

  // Of the file whose path has `name` in it, and of the file in memory that has this inode. A VMM
  // may later map blank memory over parts of it.
  MappedMemory(pid_t process, std::string_view name, ino_t inode = 0);

  // For a VMM that maps it at one place.
  PageFile AsFile() const;
  int pagemap() const { return pagemap_.get(); }

  // The pages that are no longer the file's.
  std::vector<Extent> Written() const;
  // To the same offsets.
  void Copy(const std::vector<Extent>& extents, int to) const;
  // The pages of `diff` that can be read, once the paused process has written its changes into it.
  //
  // A file system that allocates more than a page at a time, as tmpfs with huge pages does, shows
  // their untouched neighbours as data too, full of zeros. So each page of zeros is copied anew.
  std::vector<Extent> CompleteDiff(int diff) const;

 private:
  std::vector<Mapping> mappings_;
  SharedFd memory_;
  Fd pagemap_;
};

// By address, in a process's private mappings of files.
struct PagesInUse {
  std::vector<Extent> written;
  std::vector<Extent> read;
};
PagesInUse UsedFilePages(pid_t process);

}  // namespace bulkhead
