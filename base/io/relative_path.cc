#include "base/io/relative_path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>

#include "base/error.h"
#include "base/text.h"

namespace bulkhead {

bool IsContainedPath(std::string_view path) {
  if (path.size() >= PATH_MAX || path.starts_with('/') || path.find('\0') != path.npos)
    return false;
  const auto parts = Split(path, '/');
  const auto bad = [](std::string_view part) { return part == ".." || part.size() > NAME_MAX; };
  return !parts.back().empty() && parts.back() != "." && std::ranges::none_of(parts, bad);
}

void WriteFileBelow(const Path& folder, std::string_view path, std::string_view bytes,
                    mode_t mode) {
  if (!IsContainedPath(path)) Fail(Code::kInvalidArgument, "unsafe file name {}", Quote(path));
  const std::string action = "write " + Quote((folder / path).native());
  const Path relative(path);
  MakeFolder(folder, 0777);
  Fd parent = OpenFile(folder, O_PATH | O_DIRECTORY);
  for (const Path& name : relative.parent_path()) {
    mkdirat(parent.get(), name.c_str(), 0777);
    constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    parent = Fd(Checked(openat(parent.get(), name.c_str(), kFlags), action));
  }
  // Replaced and not overwritten, in case it is a link of either kind.
  const Path name = relative.filename();
  unlinkat(parent.get(), name.c_str(), 0);
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
  WriteAll(Fd(Checked(openat(parent.get(), name.c_str(), kFlags, mode), action)).get(), bytes);
}

}  // namespace bulkhead
