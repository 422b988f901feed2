#include "base/io/relative_path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

void RequireContained(std::string_view path) {
  if (!IsContainedPath(path)) Fail(Code::kInvalidArgument, "unsafe file name {}", Quote(path));
}

Fd Descend(const Path& folder, const Path& path, std::string_view action) {
  MakeFolder(folder, 0777);
  Fd parent = OpenFile(folder, O_PATH | O_DIRECTORY);
  for (const Path& name : path) {
    mkdirat(parent.get(), name.c_str(), 0777);
    parent = Fd(Checked(
        openat(parent.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), action));
  }
  return parent;
}

std::string Writing(const Path& folder, const Path& path) {
  return "write " + Quote((folder / path).native());
}

}  // namespace

bool IsContainedPath(std::string_view path) {
  if (path.size() >= PATH_MAX || path.starts_with('/') || path.find('\0') != path.npos)
    return false;
  const auto parts = Split(path, '/');
  const auto bad = [](std::string_view part) { return part == ".." || part.size() > NAME_MAX; };
  return !parts.back().empty() && parts.back() != "." && std::ranges::none_of(parts, bad);
}

Fd OpenFolderBelow(const Path& folder, const Path& path) {
  RequireContained(path.native());
  return Descend(folder, path, Writing(folder, path));
}

void WriteFileBelow(const Path& folder, std::string_view path, std::string_view bytes,
                    mode_t mode) {
  DraftBelow draft(folder, path, mode);
  WriteAll(draft.fd(), bytes);
  draft.Commit();
}

void LinkBelow(const Path& folder, std::string_view path, const std::string& target) {
  RequireContained(path);
  const std::string action = Writing(folder, path);
  const Fd parent = Descend(folder, Path(path).parent_path(), action);
  const Path name = Path(path).filename();
  unlinkat(parent.get(), name.c_str(), 0);
  Checked(symlinkat(target.c_str(), parent.get(), name.c_str()), action);
}

DraftBelow::DraftBelow(const Path& folder, std::string_view path, mode_t mode)
    : action_(Writing(folder, path)),
      name_(Path(path).filename()),
      draft_(".bulkhead-" + RandomHex(6)) {
  RequireContained(path);
  parent_ = Descend(folder, Path(path).parent_path(), action_);
  file_ = Fd(
      Checked(openat(parent_.get(), draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
              action_));
}

DraftBelow::~DraftBelow() { unlinkat(parent_.get(), draft_.c_str(), 0); }

// Renaming replaces a link of either kind, where writing would go through it.
void DraftBelow::Commit() {
  Checked(renameat(parent_.get(), draft_.c_str(), parent_.get(), name_.c_str()), action_);
}

}  // namespace bulkhead
