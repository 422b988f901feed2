// Says which chunk each 4 KiB page of a memory or a disk holds.
//
// It is a radix tree of fixed height whose nodes are chunks too: a 32-bit mask of the children that
// are present, and a ChunkRef for each. Snapshots therefore share every subtree that did not
// change, yet each is whole on its own, with no chain to replay. An empty tree has a null root.
#pragma once

#include "base/bytes.h"
#include "snapshots/chunk_writer.h"

namespace bulkhead {

constexpr size_t kPageBytes = 4_KiB;

struct PageRef {
  bool operator==(const PageRef&) const = default;

  uint32_t number;
  ChunkRef chunk;
};

// A node and all below it, or one page.
struct Subtree {
  static constexpr uint32_t kFanOut = 32;

  bool is_page() const { return count == 1; }
  bool is_lowest_node() const { return count == kFanOut; }
  Extent extent() const { return {uint64_t{first} * kPageBytes, uint64_t{count} * kPageBytes}; }

  uint32_t first;
  uint32_t count;  // Of the pages that it spans.
  ChunkRef chunk;
};

// Goes down a level at a time, into the subtrees that are wanted. Returns the pages that are, in
// order.
Task<std::vector<PageRef>> WalkPageTree(ChunkReader& reader, ChunkRef root,
                                        std::function<bool(const Subtree&)> wanted);
Task<std::vector<PageRef>> FindPages(ChunkReader& reader, ChunkRef root,
                                     Extent extent = {0, UINT64_MAX});
// Whether any of these pages, which are in order, is in it.
bool SpansAny(const Subtree& subtree, std::span<const PageRef> pages);

// Returns the root of the tree with these changes, which are in order. A null chunk removes a page.
// It reads and writes only the nodes above them.
Task<ChunkRef> UpdatePageTree(ChunkWriter& writer, ChunkRef root, std::vector<PageRef> changes);

}  // namespace bulkhead
