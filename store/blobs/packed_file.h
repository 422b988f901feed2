// A large file as a blob. S3 and ciphers have no holes, and images and memory are mostly zeros, so
// only the pieces that hold something are kept:
//
//   "BHSF" | version (4) | file's size (8) | any number of (offset (8) | size (4) | frame)
//
// Numbers are little-endian. A frame is up to 1 MiB in Zstandard, with a checksum. All calls block.
#pragma once

#include <deque>

#include "base/io/files.h"

namespace bulkhead {

class FilePacker {
 public:
  explicit FilePacker(SharedFd file);

  // The object's next bytes; fewer only at its end.
  std::string Next(size_t count);

 private:
  void PackPiece();

  SharedFd file_;
  std::deque<Extent> left_;
  std::string packed_;
};

// An object that is not packed is copied as it is. kDataLoss for one that is damaged.
class FileUnpacker {
 public:
  explicit FileUnpacker(Fd file) : file_(std::move(file)) {}

  // The first part must hold the whole header, unless it is all there is.
  void Add(std::string_view part);
  // Syncs the file.
  void Finish();

 private:
  void UnpackPieces();

  Fd file_;
  std::optional<bool> is_packed_;
  uint64_t size_ = 0;
  std::string pending_;
};

}  // namespace bulkhead
