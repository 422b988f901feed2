// Writes and opens what snapshots hold, in a way that is safe beside any number of collectors. See
// collector.h.
#pragma once

#include "base/async/task_set.h"
#include "snapshots/catalog.h"
#include "snapshots/chunk_writer.h"

namespace bulkhead {

// A snapshot that is being read. Its chunks stay for as long as this does, even if it is deleted.
struct OpenSnapshot {
  ChunkRef memory() const { return FromBytes<ChunkRef>(content.memory()); }
  ChunkRef disk() const { return FromBytes<ChunkRef>(content.disk()); }
  Task<std::string> ReadDevices() const {
    return reader->ReadOne(FromBytes<ChunkRef>(content.devices()));
  }
  // Reads every chunk, and so throws kDataLoss unless it is whole.
  Task<> Verify() const;

  SnapshotContent content;
  std::shared_ptr<ChunkReader> reader;
  std::shared_ptr<const void> hold;
};

// Whether these records are not snapshots, but keep open ones from being collected. One that has
// not been renewed for kHoldLife was left by a crash.
bool IsHold(const SandboxId& owner);
constexpr Duration kHoldLife = 6h;

// How a ChunkRef is kept in a SnapshotContent.
inline std::string ToField(const ChunkRef& chunk) {
  return chunk ? std::string(BytesOf(chunk)) : "";
}

class ContentStore {
 public:
  // Adds the snapshot's chunks, and sets their references. May be called again.
  using Content = std::function<Task<>(ChunkWriter&, SnapshotContent&)>;

  explicit ContentStore(Store& store) : store_(store), catalog_(store) {}

  SnapshotCatalog& catalog() { return catalog_; }
  PackStore packs(const Tenant& tenant) const { return {store_, tenant}; }

  // Gives `draft` an id, and makes it visible once all of it is durable. It may inherit chunks from
  // the content that `draft` comes with, which some record must have as this begins.
  Task<SnapshotRecord> Commit(const SandboxKey& owner, SnapshotRecord draft,
                              const Content& content);
  // The same, but it stays hidden, and is kept only as a hold is.
  Task<SnapshotCatalog::Stored> Stage(const Tenant& tenant, SnapshotRecord draft,
                                      const Content& content);
  // A hidden one that is kept as its owner sees fit. `complete` has the last word on the record.
  Task<SnapshotCatalog::Stored> StageFor(const SandboxKey& owner, SnapshotRecord draft,
                                         const Content& content,
                                         const std::function<void(SnapshotRecord&)>& complete);

  // Migrates one of Bulkhead 0.1 first. kDataLoss if what it added last is damaged, or any of it is
  // known to be. Other damage shows when it is read.
  Task<OpenSnapshot> Open(const Tenant& tenant, SnapshotRecord record);
  // Keeps its chunks for as long as the result is kept. kNotFound if it has gone.
  Task<std::shared_ptr<const void>> Hold(const Tenant& tenant, SnapshotRecord source);

  // What a draft may come with: `parent`, or nothing if damage may have reached that.
  Task<std::optional<SnapshotContent>> BasisFor(const Tenant& tenant, SnapshotContent parent);
  // For content that the caller knows to be kept.
  Task<std::shared_ptr<ChunkReader>> ReaderOf(const Tenant& tenant, const SnapshotContent& content);

 private:
  Task<SnapshotCatalog::Stored> WritePending(const SandboxKey& owner, SnapshotRecord draft,
                                             const Content& content);
  void DropFromCaches(const std::vector<PackId>& withdrawn);
  Task<bool> TryToFill(const Tenant& tenant, SnapshotCatalog::Stored& pending, const SecretKey& key,
                       const PackLedger& ledger, const Content& content);
  Task<SnapshotCatalog::Stored> Replace(const Tenant& tenant, SnapshotCatalog::Stored pending);
  Task<> KeepHold(Tenant tenant, SnapshotCatalog::Stored hold, std::shared_ptr<Event> released);

  Store& store_;
  SnapshotCatalog catalog_;
  NodeCache nodes_;
  RecentChunks recent_;
  std::set<PackId> to_drop_;
  Semaphore migrating_{1};
  TaskSet holds_;
};

}  // namespace bulkhead
