#include "snapshots/migration/old_packs.h"

#include <algorithm>
#include <bit>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/log.h"

namespace bulkhead {

Task<OldPacks> OldPacks::Open(BlobStore& blobs, const Tenant& tenant) {
  OldPacks packs(blobs);
  for (const BlobStore::Entry& blob : co_await blobs.List(FolderOf(tenant))) {
    const auto error = co_await Failure(packs.AddIndexOf(blob.key));
    if (error && error->code() != Code::kDataLoss && error->code() != Code::kNotFound)
      throw Error(*error);
    if (error) LogError("cannot read a pack", {{"pack", blob.key}, {"error", error->what()}});
  }
  co_return packs;
}

Task<> OldPacks::AddIndexOf(std::string blob) {
  constexpr size_t kPrefixBytes = 12;
  constexpr size_t kEntryBytes = sizeof(Digest) + 4;
  constexpr uint32_t kCompressedBit = 1U << 31;
  const std::string prefix = co_await blobs_.GetRange(blob, 0, kPrefixBytes);
  if (prefix.size() < kPrefixBytes) Fail(Code::kDataLoss, "it is cut short");
  const size_t end =
      std::min(64_MiB, kPrefixBytes + ReadLittleEndian<uint32_t>(prefix.substr(8)) * kEntryBytes);
  const std::string bytes = co_await blobs_.GetRange(blob, 0, end + sizeof(Digest));
  const std::string_view index = bytes;
  if (index.size() < end || BytesOf(Digest::Of(index.substr(0, end))) != index.substr(end))
    Fail(Code::kDataLoss, "its index is damaged");

  Place place{static_cast<uint32_t>(packs_.size()), static_cast<uint32_t>(index.size())};
  packs_.push_back(blob);
  for (size_t at = kPrefixBytes; at < end; at += kEntryBytes, place.offset += place.size) {
    const auto size = ReadLittleEndian<uint32_t>(index.substr(at + sizeof(Digest)));
    place.size = size & ~kCompressedBit;
    place.compressed = size & kCompressedBit;
    places_.emplace(FromBytes<Digest>(index.substr(at, sizeof(Digest))), place);
  }
}

// No chunk is empty. One that is damaged may have a twin.
Task<std::vector<std::string>> OldPacks::Read(std::vector<Digest> digests) const {
  std::vector<std::string> chunks(digests.size());
  for (ptrdiff_t twin = 0; std::ranges::any_of(chunks, &std::string::empty); ++twin) {
    std::map<uint32_t, std::vector<std::pair<Place, size_t>>> by_pack;
    for (size_t i = 0; i < digests.size(); ++i) {
      if (!chunks[i].empty()) continue;
      const auto [first, last] = places_.equal_range(digests[i]);
      if (std::distance(first, last) <= twin)
        Fail(Code::kDataLoss, "the snapshot cannot be restored: chunk {} is corrupt or missing",
             Hex(BytesOf(digests[i])));
      const Place& place = std::next(first, twin)->second;
      by_pack[place.pack].emplace_back(place, i);
    }
    for (auto& [pack, wanted] : by_pack) co_await ReadPlaces(std::move(wanted), digests, chunks);
  }
  co_return chunks;
}

// Of one pack.
Task<> OldPacks::ReadPlaces(std::vector<std::pair<Place, size_t>> wanted,
                            const std::vector<Digest>& digests,
                            std::vector<std::string>& chunks) const {
  const auto [first, last] =
      std::ranges::minmax(wanted, {}, [](const auto& each) { return each.first.offset; });
  const size_t start = first.first.offset;
  const size_t length = last.first.offset + last.first.size - start;
  std::string bytes = co_await blobs_.GetRange(packs_[first.first.pack], start, length);
  bytes.resize(length);
  for (const auto& [place, i] : wanted) {
    std::string chunk = bytes.substr(place.offset - start, place.size);
    if (place.compressed) chunk = DecompressChunk(chunk).value_or("");
    if (Digest::Of(chunk) == digests[i]) chunks[i] = std::move(chunk);
  }
}

Task<std::vector<OldPacks::Page>> OldPacks::ReadTree(Digest root) const {
  std::vector<Page> level = {{0, root}};
  for (int height = 0; height < 6; ++height) {
    std::vector<Digest> digests(level.size());
    std::ranges::transform(level, digests.begin(), &Page::digest);
    std::vector<Page> children;
    for (size_t i = 0; std::string_view node : co_await Read(std::move(digests))) {
      const uint32_t first = level[i++].number * 32;
      uint32_t mask = node.size() < 4 ? 0 : ReadLittleEndian<uint32_t>(node);
      if (node.size() != 4 + std::popcount(mask) * sizeof(Digest))
        Fail(Code::kDataLoss, "a page tree is malformed");
      for (node.remove_prefix(4); mask != 0; mask &= mask - 1, node.remove_prefix(sizeof(Digest)))
        children.push_back(
            {first + std::countr_zero(mask), FromBytes<Digest>(node.substr(0, sizeof(Digest)))});
    }
    level = std::move(children);
  }
  co_return level;
}

}  // namespace bulkhead
