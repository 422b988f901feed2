#include "snapshots/pack.h"

#include <sodium.h>
#include <zstd.h>

#include <memory>

#include "base/bytes.h"
#include "base/error.h"

namespace bulkhead {
namespace {

constexpr std::string_view kPackMagic = "BHPK";
constexpr uint32_t kPackVersion = 1;
constexpr size_t kEntryBytes = sizeof(Digest) + 4;
constexpr uint32_t kCompressedBit = 1U << 31;
constexpr size_t kLargestChunk = 16_MiB;

}  // namespace

Digest Digest::Of(std::string_view bytes) {
  [[maybe_unused]] static const int chose_fastest_code = sodium_init();
  Digest digest;
  crypto_generichash(reinterpret_cast<unsigned char*>(digest.bytes.data()), digest.bytes.size(),
                     reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), nullptr,
                     0);
  return digest;
}

Digest Digest::From(std::string_view bytes) {
  Digest digest;
  if (bytes.size() != digest.bytes.size()) Fail(Code::kDataLoss, "a digest is cut short");
  bytes.copy(digest.bytes.data(), bytes.size());
  return digest;
}

void PackBuilder::Add(const Digest& digest, std::string_view chunk) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  const size_t start = data_.size();
  data_.resize(start + chunk.size());
  // With no more room than the chunk itself takes, it fails unless it gains something.
  const size_t size =
      ZSTD_compressCCtx(context.get(), &data_[start], chunk.size(), chunk.data(), chunk.size(), 1);
  const bool compressed = !ZSTD_isError(size);
  data_.resize(compressed ? start + size : start);
  if (!compressed) data_ += chunk;
  index_ += digest.view();
  AppendLittleEndian(
      index_, static_cast<uint32_t>(data_.size() - start) | (compressed ? kCompressedBit : 0));
}

std::string PackBuilder::Finish() {
  std::string pack(kPackMagic);
  AppendLittleEndian(pack, kPackVersion);
  AppendLittleEndian(pack, static_cast<uint32_t>(index_.size() / kEntryBytes));
  pack += std::exchange(index_, {});
  pack += Digest::Of(pack).view();
  return pack += std::exchange(data_, {});
}

size_t PackIndexBytes(std::string_view prefix) {
  if (prefix.size() < kPackPrefixBytes || !prefix.starts_with(kPackMagic))
    Fail(Code::kDataLoss, "it is not a pack");
  if (const auto version = ReadLittleEndian<uint32_t>(prefix.substr(4)); version != kPackVersion) {
    Fail(Code::kDataLoss, "it has format {}, which this release does not know", version);
  }
  const size_t entries = ReadLittleEndian<uint32_t>(prefix.substr(8)) * kEntryBytes;
  if (entries > 64_MiB) Fail(Code::kDataLoss, "its index is damaged");
  return kPackPrefixBytes + entries + sizeof(Digest);
}

std::vector<PackEntry> ParsePackIndex(std::string_view index) {
  const size_t end = PackIndexBytes(index) - sizeof(Digest);
  if (index.size() < end ||
      Digest::Of(index.substr(0, end)).view() != index.substr(end, sizeof(Digest))) {
    Fail(Code::kDataLoss, "its index is damaged");
  }
  std::vector<PackEntry> entries;
  auto offset = static_cast<uint32_t>(end + sizeof(Digest));
  for (size_t at = kPackPrefixBytes; at < end; at += kEntryBytes) {
    const auto size = ReadLittleEndian<uint32_t>(index.substr(at + sizeof(Digest)));
    entries.push_back({Digest::From(index.substr(at, sizeof(Digest))), offset,
                       size & ~kCompressedBit, (size & kCompressedBit) != 0});
    offset += entries.back().size;
  }
  return entries;
}

std::string UnpackChunk(const PackEntry& entry, std::string_view stored) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  std::string chunk;
  if (!entry.compressed) {
    chunk = stored;
  } else if (const auto size = ZSTD_getFrameContentSize(stored.data(), stored.size());
             size <= kLargestChunk) {
    chunk.resize(size);
    ZSTD_decompressDCtx(context.get(), chunk.data(), chunk.size(), stored.data(), stored.size());
  }
  if (Digest::Of(chunk) != entry.digest) Fail(Code::kDataLoss, "a chunk does not match its digest");
  return chunk;
}

}  // namespace bulkhead
