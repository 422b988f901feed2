// Stores the contents of files as they arrive, in a page tree of their own. They are then put into
// a volume by their references, which is quick, and can be repeated if another writer comes first.
#pragma once

#include "volumes/page_edits.h"

namespace bulkhead {

class Stager {
 public:
  Stager(ChunkWriter& writer, std::set<PackId> damaged)
      : writer_(writer), edits_(writer, {}), damaged_(std::move(damaged)) {}

  // The file begins as a copy of `origin`. Pages that `earlier` has in the same place are not
  // stored again.
  Task<> Begin(PageRun origin, PageRun earlier);
  // Offsets rise. Each page that is written to is replaced whole.
  Task<> Write(uint64_t offset, std::string_view bytes);
  // The result has no root. That is to be the one which Finish returns.
  Task<PageRun> End(uint64_t size);

  Task<PageRun> Add(std::string_view contents);
  Task<ChunkRef> Finish() { return edits_.Finish(); }

 private:
  Task<> Flush(size_t bytes);
  Task<> Inherit(PageRun run, bool with_pages);
  void Place(bool large);

  ChunkWriter& writer_;
  PageEdits edits_;
  const std::set<PackId> damaged_;
  uint64_t free_ = 0;  // The first page that no file has.
  std::optional<uint32_t> first_;
  PageRun earlier_;
  uint64_t offset_ = 0;  // Of `buffer_`, at the start of a page.
  std::string buffer_;
};

}  // namespace bulkhead
