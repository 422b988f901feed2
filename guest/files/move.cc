#include "guest/files/move.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/text/text.h"
#include "guest/files/copy_tree.h"
#include "guest/files/draft.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {

namespace fs = std::filesystem;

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

  // As into a volume that is mounted inside it.
  if (S_ISDIR(source.st_mode) && IsWithin(fs::canonical(folder), fs::canonical(from)))
    FailWithErrno(action, EINVAL);
  const Draft draft(folder);
  CopyTree(from, draft.path());
  Checked(rename(draft.path().c_str(), to.c_str()), action);
  fs::remove_all(from);
}

}  // namespace bulkhead::guest
