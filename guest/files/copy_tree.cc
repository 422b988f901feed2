#include "guest/files/copy_tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <map>

#include "base/bytes.h"
#include "base/error.h"
#include "base/io/file_tree.h"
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
    if (!IsZeros(piece)) WriteAt(copy.get(), offset, piece);
  }
}

class TreeCopier {
 public:
  void Copy(const Path& from, const Path& to) {
    const std::string action = "copy " + Quote(from.native());
    struct stat status{};
    Checked(lstat(from.c_str(), &status), action);
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_first] = linked_.try_emplace({status.st_dev, status.st_ino}, to);
      if (!is_first) return std::filesystem::create_hard_link(first->second, to);
    }
    if (S_ISDIR(status.st_mode)) {
      MakeFolder(to);
      for (const Path& child : std::filesystem::directory_iterator(from))
        Copy(child, to / child.filename());
    } else if (S_ISREG(status.st_mode)) {
      CopyContents(from, to, status.st_size);
    } else if (S_ISLNK(status.st_mode)) {
      std::filesystem::copy_symlink(from, to);
    } else {
      Checked(mknod(to.c_str(), status.st_mode, status.st_rdev), action);
    }
    // Only root may give a file away. A copy that stays ours must not run with our rights.
    const bool same_owner = lchown(to.c_str(), status.st_uid, status.st_gid) == 0;
    if (!same_owner && errno != EPERM) FailWithErrno(action);
    for (const auto& [name, value] : ReadAttributes(from))
      lsetxattr(to.c_str(), name.c_str(), value.data(), value.size(), 0);
    if (!S_ISLNK(status.st_mode))
      Checked(chmod(to.c_str(), status.st_mode & (same_owner ? 07777 : 01777)), action);
    const std::array times = {status.st_atim, status.st_mtim};
    Checked(utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), action);
  }

 private:
  std::map<std::pair<dev_t, ino_t>, Path> linked_;
};

}  // namespace

void CopyTree(const Path& from, const Path& to) { TreeCopier().Copy(from, to); }

}  // namespace bulkhead::guest
