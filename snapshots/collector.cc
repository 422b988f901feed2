#include "snapshots/collector.h"

#include <algorithm>

#include "base/async/combinators.h"
#include "base/io/extent_set.h"
#include "base/log.h"
#include "snapshots/page_tree.h"

namespace bulkhead {
namespace {

class Collection {
 public:
  Collection(ContentStore& store, const Tenant& tenant)
      : store_(store), packs_(store.packs(tenant)), records_(store.catalog().records(tenant)) {}

  Task<size_t> Run() {
    horizon_ = (co_await records_.State()).last_sequence;
    co_await Mark();
    co_await packs_.blobs().Walk(packs_.folder(), [this](std::vector<BlobStore::Entry> page) {
      return Sweep(std::move(page));
    });
    co_await ReportMissing();
    co_return freed_;
  }

 private:
  struct LivePack {
    ExtentSet chunks;
    bool listed = false;
  };

  // Of the records that were written since the last call.
  Task<> Mark() {
    for (const auto& record : co_await records_.After(marked_)) {
      marked_ = record.revision;
      if (record->pending())
        open_commits_.insert(record->commit() > 0 ? record->commit() : record.revision);
      if (!record->has_content()) continue;
      co_await MarkOrSpare(record->snapshot(), record->content());
      for (const MountedVolume& volume : record->needs().volumes())
        co_await MarkOrSpare(record->snapshot(), volume.content());
    }
  }

  Task<> MarkOrSpare(const Snapshot& snapshot, const SnapshotContent& content) {
    const auto error = co_await Failure(MarkContent(content));
    if (!error) co_return;
    if (error->code() != Code::kDataLoss) throw Error(*error);
    LogWarning("cannot read a snapshot, so its family's packs all stay",
               {{"snapshot", snapshot.id()}, {"error", error->what()}});
    spared_families_.insert(content.families().begin(), content.families().end());
  }

  Task<> MarkContent(const SnapshotContent& content) {
    if (!reader_ || key_id_ != content.key_id())
      reader_ = co_await store_.ReaderOf(packs_.tenant(), content);
    key_id_ = content.key_id();
    if (!content.devices().empty()) MarkChunk(FromBytes<ChunkRef>(content.devices()));
    for (const std::string* root : {&content.memory(), &content.disk()}) {
      co_await WalkPageTree(*reader_, FromBytes<ChunkRef>(*root), [this](const Subtree& subtree) {
        return MarkChunk(subtree.chunk) && !subtree.is_page();
      });
    }
  }

  // Whether it is new.
  bool MarkChunk(const ChunkRef& chunk) {
    ExtentSet& live = live_[chunk.pack].chunks;
    if (live.Contains({chunk.offset, chunk.size})) return false;
    live.Add({chunk.offset, chunk.size});
    return true;
  }

  Task<> Sweep(std::vector<BlobStore::Entry> page) {
    std::vector<BlobStore::Entry> blobs;
    std::vector<PackId> packs;
    for (BlobStore::Entry& blob : page) {
      const std::optional<PackId> pack = PackId::Parse(Path(blob.key).filename().native());
      if (!pack) continue;
      if (const auto live = live_.find(*pack); live != live_.end()) live->second.listed = true;
      if (!IsMostlyGarbage(*pack, blob.bytes)) continue;
      packs.push_back(*pack);
      blobs.push_back(std::move(blob));
    }
    if (packs.empty()) co_return;
    co_await packs_.Condemn(packs);
    co_await Mark();
    for (size_t i = 0; i < packs.size(); ++i) {
      if (!IsMostlyGarbage(packs[i], blobs[i].bytes)) continue;
      const auto error = co_await Failure(Free(packs[i], blobs[i].key));
      if (error && error->code() != Code::kNotFound)
        throw Error(*error);  // Another collector's doing.
    }
  }

  bool IsMostlyGarbage(const PackId& pack, uint64_t bytes) const {
    if (pack.commit > horizon_ || open_commits_.contains(pack.commit) ||
        spared_families_.contains(pack.family))
      return false;
    uint64_t needed = 0;
    for (const Extent& part : LiveParts(pack)) needed += part.length;
    return 2 * needed < bytes;
  }

  // Without small gaps, so that a record of remains stays small whatever the chunks' sizes.
  std::vector<Extent> LiveParts(const PackId& pack) const {
    const auto live = live_.find(pack);
    return live == live_.end() ? std::vector<Extent>()
                               : JoinAcrossGaps(live->second.chunks.extents(), 256);
  }

  Task<> Free(PackId pack, const std::string& blob) {
    if (!live_.contains(pack)) {
      co_await packs_.Remove(pack, blob);
      ++freed_;
    } else if (const PackLocation present = co_await packs_.Locate(pack); blob == present.blob()) {
      if (co_await packs_.Compact(pack, present, LiveParts(pack))) ++freed_;
    } else if (packs_.IsSuperseded(blob, present)) {
      co_await packs_.blobs().Remove(blob);
    }
  }

  // So that the sandboxes which rest on a pack that has gone store its pages again while they run.
  Task<> ReportMissing() {
    for (const auto& [pack, live] : live_) {
      if (live.listed || pack.commit > horizon_ || open_commits_.contains(pack.commit)) continue;
      const auto error =
          co_await Failure(packs_.blobs().GetRange((co_await packs_.Locate(pack)).blob(), 0, 1));
      // Another collector has a reason for removing it, and says so.
      const PackLedger ledger = co_await packs_.ReadLedger();
      if (error && error->code() == Code::kNotFound &&
          std::ranges::count(ledger.condemned().latest(), BytesOf(pack)) == 0)
        co_await packs_.NoteDamage(pack);
    }
  }

  ContentStore& store_;
  const PackStore packs_;
  Bucket<SnapshotRecord> records_;
  std::shared_ptr<ChunkReader> reader_;
  std::string key_id_;    // Of that.
  uint64_t horizon_ = 0;  // The packs of later commits are left to the next collection.
  uint64_t marked_ = 0;
  std::set<uint64_t> open_commits_;
  std::set<uint32_t> spared_families_;
  std::map<PackId, LivePack> live_;
  size_t freed_ = 0;
};

}  // namespace

Task<size_t> CollectChunks(ContentStore& store, const Tenant& tenant) {
  Collection collection(store, tenant);
  co_return co_await collection.Run();
}

}  // namespace bulkhead
