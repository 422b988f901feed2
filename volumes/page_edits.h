// Changes a page tree, in memory that does not grow with the changes.
#pragma once

#include <map>

#include "snapshots/chunk_writer.h"
#include "snapshots/page_tree.h"

namespace bulkhead {

// A file's contents: so many bytes of a page tree, from a page on. The rest of its last is zeros.
struct PageRun {
  uint32_t pages() const { return (size + kPageBytes - 1) / kPageBytes; }
  // Those that are not zeros among a few from `from` on, numbered within the run.
  Task<std::vector<PageRef>> Find(ChunkReader& reader, uint32_t from, uint32_t count) const;

  ChunkRef root;
  uint32_t first = 0;
  uint64_t size = 0;
};

Task<bool> HaveSameBytes(ChunkReader& reader, PageRun one, PageRun other);

class PageEdits {
 public:
  PageEdits(ChunkWriter& writer, ChunkRef root) : writer_(writer), root_(root) {}

  // Only the references. A run without a root is zeros.
  Task<> Copy(PageRun source, uint32_t to);
  // Padded to whole pages.
  Task<> Write(uint32_t first, std::string bytes);
  // Returns the new root.
  Task<ChunkRef> Finish();

 private:
  Task<> ApplyIfMany();

  ChunkWriter& writer_;
  ChunkRef root_;
  std::map<uint32_t, ChunkRef> pending_;
};

}  // namespace bulkhead
