#include "guest/files/move.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <map>

#include "base/error.h"
#include "base/text/text.h"
#include "guest/files/draft.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

// Copies as `cp -a` does.
class TreeCopier {
 public:
  void Copy(const Path& from, const Path& to) {
    const std::string action = "move " + Quote(from.native());
    struct stat status{};
    Checked(lstat(from.c_str(), &status), action);
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_first] = linked_.try_emplace({status.st_dev, status.st_ino}, to);
      if (!is_first) return fs::create_hard_link(first->second, to);
    }
    if (S_ISDIR(status.st_mode)) {
      Checked(mkdir(to.c_str(), 0700), action);
      for (const Path& inner : fs::directory_iterator(from)) Copy(inner, to / inner.filename());
    } else if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) {
      fs::copy(from, to, fs::copy_options::copy_symlinks);
    } else {
      Checked(mknod(to.c_str(), status.st_mode, status.st_rdev), action);
    }
    const bool same_owner = lchown(to.c_str(), status.st_uid, status.st_gid) == 0;
    if (!S_ISLNK(status.st_mode)) chmod(to.c_str(), status.st_mode & (same_owner ? 07777 : 01777));
    const std::array times = {status.st_atim, status.st_mtim};
    utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  }

 private:
  std::map<std::pair<dev_t, ino_t>, Path> linked_;
};

}  // namespace

void Move(const Path& from, const Path& to) {
  const std::string action = Format("move {} to {}", Quote(from.native()), Quote(to.native()));
  struct stat source{};
  Checked(lstat(from.c_str(), &source), action);
  // The kernel would report success, and leave both names.
  if (struct stat target{}; from != to && lstat(to.c_str(), &target) == 0 &&
                            target.st_dev == source.st_dev && target.st_ino == source.st_ino) {
    Fail(Code::kInvalidArgument, "cannot {}: they are the same file", action);
  }
  const Path folder = WithoutLastSlash(to).parent_path();
  fs::create_directories(folder);
  if (rename(from.c_str(), to.c_str()) == 0) return;
  if (errno != EXDEV) FailWithErrno(action);

  const Draft draft(folder);
  TreeCopier().Copy(from, draft.path());
  Checked(rename(draft.path().c_str(), to.c_str()), action);
  fs::remove_all(from);
}

}  // namespace bulkhead::guest
