// Files in memory, to hand to a VMM.
#pragma once

#include <string_view>

#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

Fd NewMemoryFile(std::string_view contents = {});

// A copy of the file that nobody can change, through any descriptor. QEMU opens a template's memory
// for writing even to map it privately, so an escaped VMM could otherwise poison every later clone.
Fd SealedCopy(const Path& file);
Fd SealedFile(std::string_view contents);
Fd SealedZeros(uint64_t size);

ino_t InodeOf(int fd);
// Another process's private mapping of the memory file with this inode.
GuestMemory MappedMemory(pid_t process, ino_t inode, uint64_t size);
// Blocks. Copies parts of another process's view of the file with this name, to the same offsets.
void CopyMapped(pid_t process, std::string_view name, const std::vector<Extent>& extents, int to);
// Blocks. The pages of `diff` that can be read, once a paused process has written into it those
// that it changed in its view of the file with this name.
//
// A file system that allocates more than a page at a time, as tmpfs with huge pages does, shows
// their untouched neighbours as data too, full of zeros. So each page of zeros is copied anew.
std::vector<Extent> CompleteDiff(pid_t process, std::string_view name, int diff);

// By address, in a process's private mappings of files. It blocks.
struct PagesInUse {
  std::vector<Extent> written;
  std::vector<Extent> read;
};
PagesInUse UsedFilePages(pid_t process);

}  // namespace bulkhead
