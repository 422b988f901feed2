#include "snapshots/chunk_writer.h"

#include <algorithm>

#include "base/async/combinators.h"
#include "base/async/lanes.h"
#include "base/bytes.h"
#include "base/metrics.h"

namespace bulkhead {
namespace {

constexpr size_t kPackBytes = 8_MiB;
constexpr size_t kMostKnown = 1 << 20;
constexpr int kMostFamilies = 256;

// Half on each of two threads, if they are many.
template <class Function, class Result = std::invoke_result_t<Function, std::string_view>>
Task<std::vector<Result>> MapChunks(std::shared_ptr<const std::vector<std::string>> chunks,
                                    Function function) {
  const size_t count = chunks->size();
  const auto results = std::make_shared<std::vector<Result>>(count);
  const auto map = [&](size_t first, size_t beyond) {
    return OffloadIfLarge(Lane::kComputing, (beyond - first) * 4_KiB, [=] {
      for (size_t i = first; i < beyond; ++i) (*results)[i] = function((*chunks)[i]);
    });
  };
  co_await All(map(0, count / 2), map(count / 2, count));
  co_return std::move(*results);
}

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
  const auto all = std::make_shared<std::vector<std::string>>(std::move(chunks));
  const std::vector<Digest> digests = co_await MapChunks(all, Digest::Of);

  std::vector<ChunkRef> refs(digests.size());
  const auto fresh = std::make_shared<std::vector<std::string>>();
  std::unordered_map<Digest, size_t, BytewiseHash> among_fresh;
  std::vector<Digest> fresh_digests;
  for (size_t i = 0; i < refs.size(); ++i) {
    refs[i] = Find(digests[i]).value_or(ChunkRef{digests[i]});
    if (refs[i] || !among_fresh.try_emplace(digests[i], fresh->size()).second) continue;
    fresh->push_back(std::move((*all)[i]));
    fresh_digests.push_back(digests[i]);
  }
  std::vector<std::string> encoded = co_await MapChunks(fresh, PackBuilder::Encode);
  const std::vector<ChunkRef> packed =
      co_await OffloadIfLarge(Lane::kComputing, fresh->size() * 1_KiB,
                              [builder = builder_, fresh_digests, encoded = std::move(encoded)] {
                                std::vector<ChunkRef> placed(encoded.size());
                                for (size_t i = 0; i < placed.size(); ++i)
                                  placed[i] = builder->Add(fresh_digests[i], encoded[i]);
                                return placed;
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
  content_.set_last_pack_bytes(pack.size());
  content_.set_last_pack_checksum(ChecksumOf(pack));
  co_await reader_.packs().blobs().Put(reader_.packs().Whole(id).blob(), std::move(pack));
  for (const ChunkRef& chunk : std::exchange(unflushed_, {}))
    recent_.Add(reader_.packs().tenant(), content_.key_id(), chunk);
}

void ChunkWriter::Remember(const ChunkRef& chunk) {
  if (known_.size() < kMostKnown) known_.try_emplace(chunk.digest, chunk);
}

}  // namespace bulkhead
