#include "snapshots/pack.h"

#include <sodium.h>
#include <xxhash.h>
#include <zstd.h>

#include <memory>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr uint32_t kPackVersion = 2;
constexpr size_t kLargestChunk = 16_MiB;
constexpr char kVerbatim = 0;
constexpr char kCompressed = 1;

std::string NonceOf(const ChunkRef& chunk) {
  std::string nonce(BytesOf(chunk.pack));
  AppendLittleEndian(nonce, uint64_t{chunk.offset});
  return nonce;
}

}  // namespace

Digest Digest::Of(std::string_view bytes) {
  [[maybe_unused]] static const int chose_fastest_code = sodium_init();
  Digest digest;
  crypto_generichash(reinterpret_cast<unsigned char*>(digest.bytes.data()), digest.bytes.size(),
                     reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), nullptr,
                     0);
  return digest;
}

std::optional<PackId> PackId::Parse(std::string_view name) {
  const std::optional<std::string> bytes = ParseHex(Cut(name, '.').first);
  if (!bytes || bytes->size() != sizeof(PackId)) return std::nullopt;
  return FromBytes<PackId>(*bytes);
}

std::string PackId::name() const { return Hex(BytesOf(*this)); }

PackBuilder::PackBuilder(const SecretKey& key, PackId id) : key_(key), id_(id), bytes_("BHPK") {
  AppendLittleEndian(bytes_, kPackVersion);
}

std::string PackBuilder::Encode(std::string_view chunk) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  std::string encoded(1 + chunk.size(), kCompressed);
  // With no more room than the chunk itself takes, it fails unless it gains something.
  const size_t size =
      ZSTD_compressCCtx(context.get(), &encoded[1], chunk.size(), chunk.data(), chunk.size(), 1);
  if (ZSTD_isError(size)) return kVerbatim + std::string(chunk);
  encoded.resize(1 + size);
  return encoded;
}

ChunkRef PackBuilder::Add(const Digest& digest, std::string_view encoded) {
  ChunkRef ref{digest, id_, static_cast<uint32_t>(bytes_.size())};
  const Stopwatch encrypting;
  key_.Encrypt(NonceOf(ref), encoded, bytes_);
  time_encrypting_ += encrypting.Elapsed();
  ref.size = bytes_.size() - ref.offset;
  return ref;
}

std::optional<std::string> UnpackChunk(const SecretKey& key, const ChunkRef& chunk,
                                       std::string_view stored) {
  std::optional<std::string> encoded = key.Decrypt(NonceOf(chunk), stored);
  if (!encoded || encoded->empty()) return std::nullopt;
  if (encoded->front() == kCompressed) return DecompressChunk(std::string_view(*encoded).substr(1));
  encoded->erase(0, 1);
  return encoded;
}

std::optional<std::string> DecompressChunk(std::string_view frame) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kLargestChunk) return std::nullopt;
  std::string chunk(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), chunk.data(), size, frame.data(), frame.size()) != size)
    return std::nullopt;
  return chunk;
}

uint64_t ChecksumOf(std::string_view pack) { return XXH3_64bits(pack.data(), pack.size()); }

}  // namespace bulkhead
