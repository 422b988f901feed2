// Says which chunk each 4 KiB page of a memory or a disk holds.
//
// It is a radix tree of fixed height whose nodes are chunks too: a 32-bit mask of the children that
// are present, and their digests. Snapshots therefore share every subtree that did not change, yet
// each is whole on its own, with no chain to replay.
#pragma once

#include "snapshots/chunk_store.h"

namespace bulkhead {

struct PageRef {
  bool operator==(const PageRef&) const = default;

  uint32_t number;
  Digest digest;
};

// `pages` are in order. Returns the root.
Task<Digest> StorePageTree(std::vector<PageRef> pages, ChunkWriter& writer);

// In order. With `visited`, it skips the subtrees that are in that set, and adds the others.
Task<std::vector<PageRef>> LoadPageTree(ChunkStore& store, Digest root,
                                        DigestSet* visited = nullptr);

}  // namespace bulkhead
