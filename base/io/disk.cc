#include "base/io/disk.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {

DiskSpace DiskSpaceAt(const Path& path) {
  struct statvfs disk{};
  for (Path known = std::filesystem::absolute(path); statvfs(known.c_str(), &disk) != 0;
       known = known.parent_path()) {
    if (const int error = errno; error != ENOENT)
      FailWithErrno("measure the disk of " + Quote(path.native()), error);
  }
  const bool out_of_inodes = disk.f_files > 0 && disk.f_favail == 0;
  return {disk.f_blocks * disk.f_frsize, out_of_inodes ? 0 : disk.f_bavail * disk.f_frsize};
}

void Sync(const Path& path) {
  const Fd file = OpenFile(path, O_RDONLY);
  if (fsync(file.get()) == 0) return;
  const int error = errno;
  FailWithErrno("sync " + Quote(path.native()), error);
}

void MakeFolderDurably(const Path& path) {
  if (path.empty() || Exists(path)) return;
  const Path parent = std::filesystem::absolute(path).parent_path();
  MakeFolderDurably(parent);
  MakeFolder(path);
  Sync(parent);
}

}  // namespace bulkhead
