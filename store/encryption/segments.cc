#include "store/encryption/segments.h"

#include "base/crypto.h"
#include "base/error.h"

namespace bulkhead {
namespace {

constexpr std::string_view kSegmentsMagic = "BHEN";
constexpr uint32_t kSegmentsVersion = 1;
constexpr size_t kSaltBytes = 16;

}  // namespace

std::string Segments::NewHeader(const SecretKey& key) {
  std::string header(kSegmentsMagic);
  AppendLittleEndian(header, kSegmentsVersion);
  return header + key.id() + RandomBytes(kSaltBytes);
}

std::string Segments::KeyIdIn(std::string_view header) {
  if (header.size() < kHeaderBytes || !header.starts_with(kSegmentsMagic))
    Fail(Code::kDataLoss, "an encrypted blob is damaged");
  if (const auto version = ReadLittleEndian<uint32_t>(header.substr(4));
      version != kSegmentsVersion)
    Fail(Code::kDataLoss, "a blob has format {}, which this release does not know", version);
  return Hex(header.substr(8, SecretKey::kIdBytes));
}

Segments::Segments(const SecretKey& key, std::string blob, std::string_view header)
    : blob_(std::move(blob)),
      key_(key.Derive("blob " + blob_)),
      salt_(header.substr(kHeaderBytes - kSaltBytes, kSaltBytes)) {}

std::string Segments::Encrypt(uint64_t first, std::string_view plain, Part part) const {
  const size_t count = plain.size() / kPlainBytes + (part == Part::kEnd ? 1 : 0);
  std::string stored;
  stored.reserve(plain.size() + count * SecretKey::kTagBytes);
  for (size_t i = 0; i < count; ++i)
    key_.Encrypt(NonceOf(first + i), plain.substr(i * kPlainBytes, kPlainBytes), stored);
  return stored;
}

std::string Segments::Decrypt(uint64_t first, std::string_view stored, Part part) const {
  const size_t count = stored.size() / kStoredBytes + (part == Part::kEnd ? 1 : 0);
  std::string plain;
  plain.reserve(stored.size());
  for (size_t i = 0; i < count; ++i) {
    const auto segment =
        key_.Decrypt(NonceOf(first + i), stored.substr(i * kStoredBytes, kStoredBytes));
    if (!segment) Fail(Code::kDataLoss, "the blob {} is damaged", blob_);
    plain += *segment;
  }
  return plain;
}

std::string Segments::NonceOf(uint64_t segment) const {
  std::string nonce = salt_;
  AppendLittleEndian(nonce, segment);
  return nonce;
}

}  // namespace bulkhead
