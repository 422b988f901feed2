#include "snapshots/chunk_store.h"

#include <numeric>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/log.h"

namespace bulkhead {
namespace {

// Splits what is wanted of each pack into runs, in order, that are each worth one read.
template <class Wanted>
std::vector<std::pair<std::string, Wanted>> IntoRuns(std::map<std::string, Wanted> by_pack) {
  constexpr size_t kWidestGap = 512_KiB;
  std::vector<std::pair<std::string, Wanted>> runs;
  for (auto& [key, wanted] : by_pack) {
    std::ranges::sort(wanted, {}, [](const auto& each) { return each.second.offset; });
    for (std::optional<size_t> end; const auto& [position, entry] : wanted) {
      if (!end || entry.offset > *end + kWidestGap) runs.push_back({key, {}});
      runs.back().second.emplace_back(position, entry);
      end = entry.offset + entry.size;
    }
  }
  return runs;
}

}  // namespace

Task<> ChunkStore::Refresh() {
  const auto turn = co_await refreshing_.Acquire();
  PackKeys present;
  for (BlobStore::Entry& blob : co_await blobs_.List(folder_)) {
    if (blob.key.ends_with(".pack")) present.insert(std::move(blob.key));
  }
  if (std::erase_if(packs_, [&](const auto& pack) { return !present.contains(pack.first); }) > 0) {
    places_.clear();
    for (auto& [key, pack] : packs_) AddToIndex(pack);
  }
  for (const std::string& key : present) {
    if (packs_.contains(key)) continue;
    std::optional<Pack> pack;
    const auto error = co_await Failure(StoreResult(LoadIndex(key), pack));
    if (!error) {
      AddToIndex(packs_[key] = std::move(*pack));
    } else if (error->code() == Code::kDataLoss) {
      LogError("cannot read a pack", {{"pack", key}, {"error", error->what()}});
      packs_[key] = {.key = key, .damaged = true};
    } else if (error->code() != Code::kNotFound) {
      throw Error(*error);
    }
  }
}

Task<ChunkStore::Pack> ChunkStore::LoadIndex(const std::string& key) {
  const size_t size = PackIndexBytes(co_await blobs_.GetRange(key, 0, kPackPrefixBytes));
  co_return Pack{key, ParsePackIndex(co_await blobs_.GetRange(key, 0, size))};
}

void ChunkStore::AddToIndex(Pack& pack) {
  for (const PackEntry& entry : pack.entries) places_.emplace(entry.digest, Place{&pack, &entry});
}

bool ChunkStore::Has(const Digest& digest, const PackKeys& except) const {
  const auto [first, last] = places_.equal_range(digest);
  return std::any_of(first, last, [&](const auto& found) {
    return !found.second.pack->damaged && !except.contains(found.second.pack->key);
  });
}

// A damaged pack is the last resort: its other chunks may be whole.
std::optional<ChunkStore::Place> ChunkStore::Locate(const Digest& digest) const {
  std::optional<Place> best;
  for (auto [found, last] = places_.equal_range(digest); found != last; ++found) {
    if (!best || best->pack->damaged) best = found->second;
  }
  return best;
}

Task<> ChunkStore::Read(const std::vector<Digest>& digests, Sink sink) {
  std::vector<size_t> left(digests.size());
  std::iota(left.begin(), left.end(), 0);
  std::string culprit;
  // Our index may be behind, the collector may move chunks, and a damaged chunk may have a twin.
  for (int fruitless = 0; !left.empty();) {
    const size_t before = left.size();
    std::map<std::string, Wanted> by_pack;
    for (const size_t i : std::exchange(left, {})) {
      const std::optional<Place> place = Locate(digests[i]);
      place ? void(by_pack[place->pack->key].emplace_back(i, *place->entry)) : left.push_back(i);
    }
    for (auto& [key, wanted] : IntoRuns(std::move(by_pack))) {
      const std::vector<size_t> failed = co_await ReadFromPack(key, std::move(wanted), sink);
      if (failed.empty()) continue;
      left.insert(left.end(), failed.begin(), failed.end());
      if (packs_.contains(key)) packs_[key].damaged = true;
      culprit = key;
    }
    if (left.empty()) break;
    if (left.size() == before && ++fruitless == 4) {
      Fail(Code::kDataLoss, "the snapshot cannot be restored: chunk {} is {}",
           Hex(digests[left[0]].view()),
           packs_.contains(culprit) ? "corrupt in " + culprit : "missing from " + folder_);
    }
    co_await Refresh();
  }
}

// Of one run. Returns the positions of the chunks that it could not give.
Task<std::vector<size_t>> ChunkStore::ReadFromPack(const std::string& key, Wanted wanted,
                                                   const Sink& sink) {
  const size_t start = wanted.front().second.offset;
  const size_t end = wanted.back().second.offset + wanted.back().second.size;
  std::optional<std::string> bytes;
  const auto error = co_await Failure(StoreResult(blobs_.GetRange(key, start, end - start), bytes));
  if (error && error->code() != Code::kNotFound) throw Error(*error);
  if (error) bytes = "";
  bytes->resize(end - start);  // What a pack that was cut short lacks then fails its check.

  co_return co_await Offload([wanted = std::move(wanted), bytes = std::move(*bytes), start, sink] {
    std::vector<size_t> failed;
    for (const auto& [position, entry] : wanted) {
      try {
        sink(position,
             UnpackChunk(entry, std::string_view(bytes).substr(entry.offset - start, entry.size)));
      } catch (const Error& problem) {
        if (problem.code() != Code::kDataLoss) throw;
        failed.push_back(position);
      }
    }
    return failed;
  });
}

Task<std::vector<std::string>> ChunkStore::ReadAll(const std::vector<Digest>& digests) {
  const auto chunks = std::make_shared<std::vector<std::string>>(digests.size());
  co_await Read(digests, [chunks](size_t i, std::string_view chunk) { (*chunks)[i] = chunk; });
  co_return std::move(*chunks);
}

Task<std::vector<Digest>> ChunkWriter::Add(std::vector<std::string> chunks) {
  constexpr size_t kPackBytes = 8_MiB;
  const auto shared = std::make_shared<const std::vector<std::string>>(std::move(chunks));
  const size_t estimate = shared->size() * 1_KiB;
  std::vector<Digest> digests = co_await OffloadIfLarge(estimate, [shared] {
    std::vector<Digest> computed(shared->size());
    std::ranges::transform(*shared, computed.begin(), Digest::Of);
    return computed;
  });
  std::vector<std::pair<size_t, Digest>> fresh;
  for (size_t i = 0; i < digests.size(); ++i) {
    if (!store_.Has(digests[i], condemned_) && added_.insert(digests[i]).second)
      fresh.emplace_back(i, digests[i]);
  }
  co_await OffloadIfLarge(estimate, [shared, fresh = std::move(fresh), builder = builder_] {
    for (const auto& [i, digest] : fresh) builder->Add(digest, (*shared)[i]);
  });
  if (builder_->size() >= kPackBytes) co_await Flush();
  co_return digests;
}

Task<> ChunkWriter::Flush() {
  if (builder_->size() == 0) co_return;
  std::string pack = builder_->Finish();
  stored_bytes_ += pack.size();
  co_await store_.blobs().Put(Format("{}/{}.pack", store_.folder(), RandomHex(12)),
                              std::move(pack));
}

}  // namespace bulkhead
