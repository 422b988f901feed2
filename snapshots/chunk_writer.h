// Stores the chunks of one snapshot. One that it knows to be there already is not stored again.
#pragma once

#include <set>
#include <unordered_map>

#include "snapshots/chunk_reader.h"
#include "snapshots/recent_chunks.h"

namespace bulkhead {

class ChunkWriter {
 public:
  // It numbers its packs from `first` on, and notes in `content` what it comes to rest on. That
  // has the families of the chunks that it may inherit. `recent` has caught up with the ledger.
  ChunkWriter(ChunkReader& reader, RecentChunks& recent, PackId first, SnapshotContent& content)
      : reader_(reader),
        recent_(recent),
        content_(content),
        builder_(std::make_shared<PackBuilder>(reader.key(), first)) {}

  ChunkReader& reader() { return reader_; }

  // A chunk of the snapshot that this one builds on.
  void Inherit(const ChunkRef& chunk) { Remember(chunk); }
  std::optional<ChunkRef> Find(const Digest& digest);
  // The snapshot must refer to them, since its last pack is expected to stay.
  Task<std::vector<ChunkRef>> Add(std::vector<std::string> chunks);
  Task<ChunkRef> AddOne(std::string chunk) { co_return (co_await Add({std::move(chunk)})).at(0); }
  // Ends once all that was added is durable.
  Task<> Flush();

  uint64_t stored_bytes() const { return stored_bytes_; }
  // The packs of other snapshots that it has come to rest on, which nothing keeps alive.
  const std::set<PackId>& borrowed() const { return borrowed_; }

 private:
  void Remember(const ChunkRef& chunk);

  ChunkReader& reader_;
  RecentChunks& recent_;
  SnapshotContent& content_;
  std::shared_ptr<PackBuilder> builder_;
  std::vector<ChunkRef> unflushed_;
  std::unordered_map<Digest, ChunkRef, BytewiseHash> known_;
  std::set<PackId> borrowed_;
  uint64_t stored_bytes_ = 0;
};

}  // namespace bulkhead
