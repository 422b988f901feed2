#include "guest/files/unlisted_file.h"

#include <fcntl.h>

#include <cstdio>

namespace bulkhead::guest {

// The overlay empties its work folder when it is mounted, so a boot from this disk finds nothing.
UnlistedFile::UnlistedFile(Path path, Fd file, const Fd& disk)
    : path_(std::move(path)),
      file_(std::move(file)),
      disk_(disk),
      aside_("../work/work" / path_.filename()) {
  std::error_code ignored;
  const Path place = "." / std::filesystem::canonical(path_.parent_path(), ignored).relative_path();
  Fd folder(openat(disk_.get(), place.c_str(), O_PATH | O_CLOEXEC));
  if (renameat(folder.get(), path_.filename().c_str(), disk_.get(), aside_.c_str()) == 0)
    folder_ = std::move(folder);
}

// It goes back first, because only a removal through the overlay makes the kernel forget the name.
UnlistedFile::~UnlistedFile() {
  if (folder_ &&
      renameat(disk_.get(), aside_.c_str(), folder_.get(), path_.filename().c_str()) != 0)
    unlinkat(disk_.get(), aside_.c_str(), 0);
  if (unlink(path_.c_str()) != 0 && folder_) unlinkat(folder_.get(), path_.filename().c_str(), 0);
}

}  // namespace bulkhead::guest
