#include "guest/builds/hand_over.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/text/text.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

bool IsTheSystems(const Path& folder, const User& user, const Layers& layers) {
  if (IsWithin(folder, user.home)) return false;
  if (IsWithin(folder, "/etc") || IsWithin(folder, "/root") || IsInKernelFolder(folder))
    return true;
  const Path in_base = PathToFd(layers.images.front()) / folder.relative_path();
  return Exists(in_base) && !fs::is_empty(in_base);
}

void GiveTo(const Account& account, const Path& path) {
  const std::string action = "hand over " + Quote(path.native());
  struct stat status{};
  Checked(lstat(path.c_str(), &status), action);
  if (status.st_uid == 0 && (status.st_mode & (S_ISUID | S_ISGID | S_ISVTX)) == 0)
    Checked(lchown(path.c_str(), account.uid, account.gid), action);
}

}  // namespace

void HandOverFolders(const HandOver& request, const Layers& layers) {
  const User user = FindUser();
  for (const std::string& written : request.folders()) {
    std::error_code absent;
    const Path folder = fs::canonical(written, absent);
    if (!fs::is_directory(folder, absent) || IsTheSystems(folder, user, layers)) continue;
    GiveTo(user.account, folder);
    for (const Path& path : fs::recursive_directory_iterator(folder)) GiveTo(user.account, path);
  }
}

}  // namespace bulkhead::guest
