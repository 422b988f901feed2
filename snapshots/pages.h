// Moves a VM's memory or disk into chunks, and back.
//
// While the VM is paused, its pages are only compared with the last snapshot's, by a quick hash,
// and those that differ are copied aside. Digests, compression and storage come once it runs again.
#pragma once

#include "base/bytes.h"
#include "snapshots/page_tree.h"

namespace bulkhead {

constexpr size_t kPageBytes = 4_KiB;

// `size` bytes of a file, from `base`.
struct PageFile {
  SharedFd file;
  uint64_t base = 0;
  uint64_t size = 0;
};

struct KnownPage {
  PageRef ref;
  std::array<uint64_t, 2> quick_hash;
};
using KnownPages = std::vector<KnownPage>;  // In order.

struct PageScan {
  KnownPages pages;
  std::vector<size_t> changed;  // Positions in `pages`, which have no digest yet.
  SharedFd copies;              // Of those, one after another.
};

// What the extents of a scan are.
enum class Scanned {
  kChanges,  // Other pages are as they were before. Zeros count, for they may hide a template's.
  kAllData,  // Other pages are zeros, and zeros are not stored.
};

// Blocks. `extents` are relative to the source's base. The copies go to a nameless file in
// `scratch`.
PageScan ScanPages(const PageFile& source, const std::vector<Extent>& extents, Scanned scanned,
                   const KnownPages& before, const Path& scratch);

// The pages whose chunks are gone or suspect. The next scan that covers them copies them again.
std::vector<Extent> DistrustLostPages(KnownPages& pages, const ChunkStore& store);

// Fills in the digests, and returns the root of the page tree.
Task<Digest> StorePages(PageScan& scan, ChunkWriter& writer);
Task<KnownPages> LoadPages(ChunkStore& store, Digest root, PageFile target);

}  // namespace bulkhead
