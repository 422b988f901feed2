// Moves a VM's memory or disk into chunks, and back.
//
// While the VM is paused, the pages that have changed are only copied aside. Digests, compression,
// encryption and storage come once it runs again.
#pragma once

#include "snapshots/page_tree.h"

namespace bulkhead {

inline Extent WholePagesOf(Extent extent) {
  const uint64_t start = extent.offset / kPageBytes * kPageBytes;
  return {start,
          (extent.offset + extent.length + kPageBytes - 1) / kPageBytes * kPageBytes - start};
}

// `size` bytes of a file, from `base`.
struct PageFile {
  // Blocks. Whole pages.
  std::string Read(Extent extent) const;

  SharedFd file;
  uint64_t base = 0;
  uint64_t size = 0;
};

struct PageCopies {
  std::vector<uint32_t> numbers;  // In order.
  SharedFd file;                  // Has them one after another.
};

// Blocks. `extents` are in order. The copies go to a nameless file in `scratch`.
PageCopies CopyPages(const PageFile& source, const std::vector<Extent>& extents,
                     const Path& scratch);

// What a page holds that a tree does not have.
enum class Absent { kZeros, kTemplate };

// Returns the root of the tree that has these pages in place of its own.
Task<ChunkRef> StorePages(ChunkWriter& writer, ChunkRef root, PageCopies changed, Absent absent);
// Lets the writer use all that a tree has, wherever in it that is.
Task<> InheritPages(ChunkWriter& writer, ChunkRef root);

// Writes the tree's pages over the file's.
Task<> LoadPages(ChunkReader& reader, ChunkRef root, PageFile target);
// The same for `bytes`, which are whole pages from `offset` on.
Task<std::string> LoadPagesOver(ChunkReader& reader, ChunkRef root, uint64_t offset,
                                std::string bytes);
// Reads every chunk, and so throws kDataLoss unless it is whole.
Task<> VerifyPages(ChunkReader& reader, ChunkRef root);

}  // namespace bulkhead
