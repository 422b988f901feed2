#include "guest/volumes/contents.h"

#include <fcntl.h>

#include <climits>

#include "base/async/combinators.h"
#include "base/io/erofs.h"

namespace bulkhead::guest {
namespace {

// Through no link, which is how the host finds it.
Fd OpenBelow(Path folder, const Path& path) {
  for (const Path& name : path.parent_path()) {
    folder /= name;
    if (!std::filesystem::is_directory(std::filesystem::symlink_status(folder))) return {};
  }
  return OpenIfThere(folder / path.filename());
}

bool IsScanned(const Fd& opened, const ScannedPath& file) {
  struct stat status{};
  return fstat(opened.get(), &status) == 0 && status.st_ino == file.status.st_ino;
}

Path PlaceOf(const VolumeFolders& folders, const Path& path, const ScannedPath& file) {
  return (file.is_origin ? folders.merged : folders.upper) / path;
}

}  // namespace

std::optional<std::string> ReadTarget(const VolumeFolders& folders, const Path& path,
                                      const ScannedPath& link) {
  const Fd opened(open(PlaceOf(folders, path, link).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  std::string target(PATH_MAX, '\0');
  const ssize_t length = readlinkat(opened.get(), "", target.data(), target.size());
  if (length < 0 || !IsScanned(opened, link)) return std::nullopt;
  return target.substr(0, length);
}

Task<bool> SendContents(const VolumeFolders& folders, Event event, const ScannedPath& file,
                        MessageStream& host, ContentsDigest* digest) {
  VolumeChange& change = *event.mutable_volume_change();
  const uint64_t size = file.status.st_size;
  const Fd origin = OpenBelow(folders.lower, file.origin);
  const Fd contents = OpenIfThere(PlaceOf(folders, change.path(), file));
  change.set_size(size);
  if (origin) change.set_origin(file.origin);
  co_await host.Send(event);
  if (file.is_origin && origin) co_return true;
  if (!IsScanned(contents, file)) co_return false;

  Stopwatch silence;
  for (uint64_t offset = 0; offset < size; offset += kBytesReadAtOnce) {
    if (!origin) offset = NextPage(contents, offset);
    if (offset >= size) break;
    const size_t length = std::min<uint64_t>(kBytesReadAtOnce, size - offset);
    const size_t padded = ErofsBlocksFor(length) * kErofsBlock;
    std::string ours = ReadAt(contents.get(), offset, length);
    if (digest) digest->Add(offset, ours);
    std::string theirs = origin ? ReadAt(origin.get(), offset, padded) : "";
    ours.resize(padded);
    theirs.resize(padded);
    const auto differs = [&](size_t at) {
      return ours.compare(at, kErofsBlock, theirs, at, kErofsBlock) != 0;
    };
    for (size_t start = 0, end = 0; start < padded; start = end + kErofsBlock) {
      for (end = start; end < padded && differs(end);) end += kErofsBlock;
      // An empty piece shows that we are still at it.
      if (end == start && silence.Elapsed() < 5s) continue;
      event.set_offset(offset + start);
      event.mutable_file()->set_data(ours.substr(start, std::min(end, length) - start));
      co_await host.Send(event);
      silence.Lap();
    }
    co_await Yield();
  }
  co_return true;
}

}  // namespace bulkhead::guest
