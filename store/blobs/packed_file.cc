#include "store/blobs/packed_file.h"

#include <zstd.h>

#include "base/bytes.h"
#include "base/error.h"

namespace bulkhead {
namespace {

constexpr std::string_view kFileMagic = "BHSF";
constexpr uint32_t kFileVersion = 1;
constexpr size_t kFileHeaderBytes = 16;
constexpr size_t kPieceHeaderBytes = 12;
constexpr size_t kPieceBytes = 1_MiB;

std::string Compress(std::string_view piece) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(piece.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), piece.data(), piece.size());
  if (ZSTD_isError(size)) Fail(Code::kInternal, "cannot compress: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

std::string Decompress(std::string_view frame) {
  std::string piece(kPieceBytes, '\0');
  const size_t size = ZSTD_decompress(piece.data(), piece.size(), frame.data(), frame.size());
  if (ZSTD_isError(size)) Fail(Code::kDataLoss, "a blob is damaged: {}", ZSTD_getErrorName(size));
  piece.resize(size);
  return piece;
}

// Leaves a hole for each page of zeros.
void WriteSparsely(const Fd& file, uint64_t offset, std::string_view bytes) {
  size_t start = 0;
  for (size_t page = 0; page < bytes.size(); page += 4_KiB) {
    if (!IsZeros(bytes.substr(page, 4_KiB))) continue;
    WriteAt(file.get(), offset + start, bytes.substr(start, page - start));
    start = page + 4_KiB;
  }
  if (start < bytes.size()) WriteAt(file.get(), offset + start, bytes.substr(start));
}

}  // namespace

FilePacker::FilePacker(SharedFd file) : file_(std::move(file)), packed_(kFileMagic) {
  AppendLittleEndian(packed_, kFileVersion);
  AppendLittleEndian<uint64_t>(packed_, Checked(lseek(file_->get(), 0, SEEK_END), "seek"));
  std::ranges::copy(DataExtents(file_->get()), std::back_inserter(left_));
}

std::string FilePacker::Next(size_t count) {
  while (packed_.size() < count && !left_.empty()) PackPiece();
  std::string next = packed_.substr(0, count);
  packed_.erase(0, count);
  return next;
}

void FilePacker::PackPiece() {
  const auto [offset, length] = left_.front();
  left_.pop_front();
  if (length > kPieceBytes) left_.push_front({offset + kPieceBytes, length - kPieceBytes});
  const std::string piece = ReadAt(file_->get(), offset, std::min<uint64_t>(length, kPieceBytes));
  if (IsZeros(piece)) return;
  const std::string frame = Compress(piece);
  AppendLittleEndian(packed_, offset);
  AppendLittleEndian(packed_, static_cast<uint32_t>(frame.size()));
  packed_ += frame;
}

void FileUnpacker::Add(std::string_view part) {
  if (!is_packed_) {
    is_packed_ = part.size() >= kFileHeaderBytes && part.starts_with(kFileMagic);
    if (*is_packed_) {
      if (const auto version = ReadLittleEndian<uint32_t>(part.substr(4));
          version != kFileVersion) {
        Fail(Code::kDataLoss, "a blob has format {}, which this release does not know", version);
      }
      size_ = ReadLittleEndian<uint64_t>(part.substr(8));
      part.remove_prefix(kFileHeaderBytes);
    }
  }
  if (*is_packed_) {
    pending_ += part;
    UnpackPieces();
  } else {
    WriteSparsely(file_, size_, part);
    size_ += part.size();
  }
}

void FileUnpacker::UnpackPieces() {
  std::string_view rest = pending_;
  while (rest.size() >= kPieceHeaderBytes) {
    const auto offset = ReadLittleEndian<uint64_t>(rest);
    const auto size = ReadLittleEndian<uint32_t>(rest.substr(8));
    if (offset >= size_ || size > 2 * kPieceBytes) Fail(Code::kDataLoss, "a blob is damaged");
    if (rest.size() < kPieceHeaderBytes + size) break;
    WriteSparsely(file_, offset, Decompress(rest.substr(kPieceHeaderBytes, size)));
    rest.remove_prefix(kPieceHeaderBytes + size);
  }
  pending_.erase(0, pending_.size() - rest.size());
}

void FileUnpacker::Finish() {
  if (!pending_.empty()) Fail(Code::kDataLoss, "a blob is cut short");
  SetFileSize(file_, size_);
  Checked(fsync(file_.get()), "sync a file");
}

}  // namespace bulkhead
