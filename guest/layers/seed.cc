#include "guest/layers/seed.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <map>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

void CopyContents(const Path& from, const Path& to, uint64_t size) {
  constexpr size_t kPiece = 64_KiB;
  const Fd source = OpenFile(from, O_RDONLY);
  const Fd copy = OpenFile(to, O_WRONLY | O_CREAT);
  SetFileSize(copy, size);
  for (uint64_t offset = 0; offset < size; offset += kPiece) {
    const std::string piece = ReadAt(source.get(), offset, kPiece);
    if (piece.find_first_not_of('\0') != piece.npos) WriteAt(copy.get(), offset, piece);
  }
}

class SeedCopier {
 public:
  void Copy(const Path& from, const Path& to) {
    const std::string action = "bring back " + Quote(to.native());
    struct stat status{};
    Checked(lstat(from.c_str(), &status), action);
    if (S_ISDIR(status.st_mode)) {
      MakeFolder(to);
      for (const Path& child : std::filesystem::directory_iterator(from))
        Copy(child, to / child.filename());
    } else if (status.st_nlink > 1 && !linked_.try_emplace(status.st_ino, to).second) {
      Checked(link(linked_[status.st_ino].c_str(), to.c_str()), action);
    } else if (S_ISREG(status.st_mode)) {
      CopyContents(from, to, status.st_size);
    } else if (S_ISLNK(status.st_mode)) {
      std::filesystem::copy_symlink(from, to);
    } else {
      Checked(mknod(to.c_str(), status.st_mode, status.st_rdev), action);
    }
    Checked(lchown(to.c_str(), status.st_uid, status.st_gid), action);
    if (!S_ISLNK(status.st_mode)) Checked(chmod(to.c_str(), status.st_mode & 07777), action);
    const std::array times = {status.st_mtim, status.st_mtim};
    Checked(utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), action);
  }

 private:
  std::map<ino_t, Path> linked_;
};

}  // namespace

void CopySeed(const Path& from, const Path& to) { SeedCopier().Copy(from, to); }

}  // namespace bulkhead::guest
