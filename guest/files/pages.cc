#include "guest/files/pages.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/io/erofs.h"
#include "base/text/text.h"

namespace bulkhead::guest {

Fd OpenIfThere(const Path& path) {
  struct stat status{};
  Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENXIO)
    FailWithErrno("read " + Quote(path.native()));
  return file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(file)
                                                                            : Fd();
}

uint64_t NextPage(const Fd& file, uint64_t offset) {
  return NextData(file, offset) / kErofsBlock * kErofsBlock;
}

ContentsDigest ContentsDigest::Of(const Path& path, uint64_t size) {
  ContentsDigest digest;
  const Fd file = OpenIfThere(path);
  for (uint64_t offset = 0; file && (offset = NextPage(file, offset)) < size;
       offset += kBytesReadAtOnce)
    digest.Add(offset,
               ReadAt(file.get(), offset, std::min<uint64_t>(kBytesReadAtOnce, size - offset)));
  return digest;
}

void ContentsDigest::Add(uint64_t offset, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kErofsBlock) {
    const std::string_view page = bytes.substr(at, kErofsBlock);
    if (!IsZeros(page)) sum_ += std::hash<std::string_view>()(page) * (offset + at + 1);
  }
}

}  // namespace bulkhead::guest
