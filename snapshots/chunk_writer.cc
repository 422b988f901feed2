#include "snapshots/chunk_writer.h"

#include <algorithm>

#include "base/async/lanes.h"
#include "base/bytes.h"
#include "base/metrics.h"

namespace bulkhead {
namespace {

constexpr size_t kPackBytes = 8_MiB;
constexpr size_t kMostKnown = 1 << 20;
constexpr int kMostFamilies = 256;

}  // namespace

std::optional<ChunkRef> ChunkWriter::Find(const Digest& digest) {
  if (const auto found = known_.find(digest); found != known_.end()) return found->second;
  const std::optional<ChunkRef> chunk = recent_.Find(reader_.packs().tenant(), digest);
  if (!chunk) return std::nullopt;
  if (std::ranges::count(content_.families(), chunk->pack.family) == 0) {
    if (content_.families_size() >= kMostFamilies) return std::nullopt;
    content_.add_families(chunk->pack.family);
  }
  if (chunk->pack.commit != builder_->id().commit) borrowed_.insert(chunk->pack);
  return chunk;
}

Task<std::vector<ChunkRef>> ChunkWriter::Add(std::vector<std::string> chunks) {
  const auto shared = std::make_shared<const std::vector<std::string>>(std::move(chunks));
  const size_t work = shared->size() * 2_KiB;
  std::vector<ChunkRef> refs = co_await OffloadIfLarge(Lane::kComputing, work, [shared] {
    std::vector<ChunkRef> named(shared->size());
    for (size_t i = 0; i < named.size(); ++i) named[i].digest = Digest::Of((*shared)[i]);
    return named;
  });

  std::vector<std::pair<size_t, Digest>> fresh;
  std::unordered_map<Digest, size_t, BytewiseHash> among_fresh;
  for (size_t i = 0; i < refs.size(); ++i) {
    refs[i] = Find(refs[i].digest).value_or(refs[i]);
    if (!refs[i] && among_fresh.try_emplace(refs[i].digest, fresh.size()).second)
      fresh.emplace_back(i, refs[i].digest);
  }
  const size_t fresh_work = fresh.size() * 4_KiB;
  const std::vector<ChunkRef> packed = co_await OffloadIfLarge(
      Lane::kComputing, fresh_work, [shared, fresh = std::move(fresh), builder = builder_] {
        std::vector<ChunkRef> added;
        added.reserve(fresh.size());
        for (const auto& [i, digest] : fresh) added.push_back(builder->Add(digest, (*shared)[i]));
        return added;
      });
  for (ChunkRef& ref : refs) {
    if (!ref) ref = packed[among_fresh.at(ref.digest)];
  }
  for (const ChunkRef& chunk : packed) Remember(unflushed_.emplace_back(chunk));
  if (builder_->size() >= kPackBytes) co_await Flush();
  co_return refs;
}

Task<> ChunkWriter::Flush() {
  static Counter encrypting("bulkhead_snapshot_encryption_seconds_total",
                            "Time spent encrypting snapshots.");
  if (unflushed_.empty()) co_return;
  const PackId id = builder_->id();
  encrypting.Add({}, Seconds(builder_->time_encrypting()));
  std::string pack = std::move(*builder_).Finish();
  builder_ =
      std::make_shared<PackBuilder>(reader_.key(), PackId{id.commit, id.family, id.number + 1});
  stored_bytes_ += pack.size();
  content_.set_last_pack(std::string(BytesOf(id)));
  content_.set_last_pack_checksum(ChecksumOf(pack));
  co_await reader_.packs().blobs().Put(reader_.packs().Whole(id).blob(), std::move(pack));
  for (const ChunkRef& chunk : std::exchange(unflushed_, {}))
    recent_.Add(reader_.packs().tenant(), content_.key_id(), chunk);
}

void ChunkWriter::Remember(const ChunkRef& chunk) {
  if (known_.size() < kMostKnown) known_.try_emplace(chunk.digest, chunk);
}

}  // namespace bulkhead
