// A file that only grows, for what is too large to hold. It has no name, so no crash leaves it
// behind.
#pragma once

#include <fcntl.h>

#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/io/files.h"
#include "base/io/pieces.h"
#include "store/reserve.h"

namespace bulkhead {

class ScratchFile {
 public:
  explicit ScratchFile(Path folder) : folder_(std::move(folder)) {
    MakeFolder(folder_);
    file_ = Share(OpenFile(folder_, O_TMPFILE | O_RDWR));
  }

  // One at a time. kExhausted if the disk is nearly full.
  Task<Extent> Append(std::string bytes) {
    const Extent extent{size_, bytes.size()};
    co_await Offload([file = file_, folder = folder_, bytes = std::move(bytes)] {
      RequireDiskSpace(folder, bytes.size());
      WriteAll(file->get(), bytes);
    });
    size_ += extent.length;
    co_return extent;
  }

  Task<std::string> Read(Extent extent) const { return Read(file_, extent); }

  Pieces pieces() const {
    return {size_, [file = file_]() -> ByteSource {
              return [file, offset = uint64_t{0}]() mutable {
                return Read(file, {std::exchange(offset, offset + 256_KiB), 256_KiB});
              };
            }};
  }

  uint64_t size() const { return size_; }
  const SharedFd& file() const { return file_; }

 private:
  static Task<std::string> Read(SharedFd file, Extent extent) {
    return Offload([file, extent] { return ReadAt(file->get(), extent.offset, extent.length); });
  }

  const Path folder_;
  SharedFd file_;
  uint64_t size_ = 0;
};

}  // namespace bulkhead
