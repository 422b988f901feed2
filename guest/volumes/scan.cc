#include "guest/volumes/scan.h"

#include <sys/xattr.h>

#include <climits>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "guest/files/draft.h"

namespace bulkhead::guest {
namespace {

// No mode if it is not there, which a running program may bring about at any moment.
struct stat StatusOf(const Path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 && errno != ENOENT && errno != ENOTDIR)
    FailWithErrno("inspect " + Quote(path.native()));
  const mode_t mode = status.st_mode;
  if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode)) status = {};
  return status;
}

void AddNames(const Path& folder, std::set<std::string>& names) {
  std::error_code error;
  for (const Path& entry : std::filesystem::directory_iterator(folder, error))
    names.insert(entry.filename());
  if (error && error.value() != ENOENT && error.value() != ENOTDIR)
    FailWithErrno("list " + Quote(folder.native()), error.value());
}

std::string OverlayAttribute(const Path& folder, const std::string& name) {
  std::string value(PATH_MAX, '\0');
  const std::string key = "trusted.overlay." + name;
  value.resize(
      std::max<ssize_t>(0, lgetxattr(folder.c_str(), key.c_str(), value.data(), value.size())));
  return value;
}

class Scanner {
 public:
  // What is known of a path from its folder. It is not looked for through a link.
  struct Place {
    bool in_lower = true;
    bool in_upper = true;
    bool in_merged = true;
    bool whole = false;  // What lies beneath it is not what the version has there.
    Path origin;
  };

  explicit Scanner(const VolumeFolders& folders) : folders_(folders) {}

  void Visit(const Path& path, Place place) {
    const auto look = [&](bool there, const Path& top) {
      return there ? StatusOf(top / path) : (struct stat){};
    };
    const struct stat lower = look(place.in_lower, folders_.lower);
    const struct stat upper = look(place.in_upper, folders_.upper);
    const struct stat merged = look(place.in_merged, folders_.merged);
    if (merged.st_mode == 0 && lower.st_mode == 0) return;
    // Only the upper file has an inode number that is its own on every kernel.
    const bool is_upper = merged.st_mode != 0 && upper.st_mode != 0;
    found[path] = {is_upper ? upper : merged, place.origin, !is_upper};

    Place below{S_ISDIR(lower.st_mode), S_ISDIR(upper.st_mode), S_ISDIR(merged.st_mode),
                place.whole || !S_ISDIR(merged.st_mode)};
    if (below.in_upper) {
      const Path former = OverlayAttribute(folders_.upper / path, "redirect");
      if (!former.empty()) place.origin = (place.origin.parent_path() / former).relative_path();
      below.whole |= !former.empty() || OverlayAttribute(folders_.upper / path, "opaque") == "y";
    }
    std::set<std::string> names;
    if (below.in_upper) AddNames(folders_.upper / path, names);
    if (below.whole && below.in_lower) AddNames(folders_.lower / path, names);
    if (below.whole && below.in_merged) AddNames(folders_.merged / path, names);
    for (const std::string& name : names) {
      if (DraftName::IsHeld(name)) continue;
      below.origin = place.origin / name;
      Visit(path / name, below);
    }
  }

  std::map<std::string, ScannedPath> found;

 private:
  const VolumeFolders& folders_;
};

}  // namespace

std::map<std::string, ScannedPath> ScanVolume(const VolumeFolders& folders) {
  Scanner scanner(folders);
  scanner.Visit("", {.origin = ""});
  return std::move(scanner.found);
}

}  // namespace bulkhead::guest
