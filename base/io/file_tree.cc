#include "base/io/file_tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// For listxattr and getxattr.
template <class Call>
std::string ReadSized(Call call) {
  std::string bytes(std::max<ssize_t>(call(nullptr, 0), 0), '\0');
  if (!bytes.empty())
    bytes.resize(Checked(call(bytes.data(), bytes.size()), "read a file's attributes"));
  return bytes;
}

}  // namespace

FileAttributes ReadAttributes(const Path& file) {
  const std::string names =
      ReadSized([&](char* bytes, size_t size) { return llistxattr(file.c_str(), bytes, size); });
  FileAttributes attributes;
  for (const std::string_view listed : Split(names, '\0')) {
    if (listed.empty()) continue;
    const std::string name(listed);
    attributes[name] = ReadSized([&](char* bytes, size_t size) {
      return lgetxattr(file.c_str(), name.c_str(), bytes, size);
    });
  }
  return attributes;
}

std::optional<FileFacts> FolderTree::Find(const Path& path) const {
  const Path file = top_ / path;
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    FailWithErrno("read " + Quote(file.lexically_normal().native()));
  }
  FileFacts facts{status.st_mode, status.st_uid, status.st_gid, status.st_mtime};
  facts.device = status.st_rdev;
  if (S_ISREG(status.st_mode)) facts.size = status.st_size;
  if (S_ISREG(status.st_mode) && status.st_nlink > 1)
    facts.identity = {status.st_dev, status.st_ino};
  if (S_ISLNK(status.st_mode)) facts.target = std::filesystem::read_symlink(file);
  return facts;
}

std::set<std::string> FolderTree::List(const Path& folder) const {
  std::set<std::string> names;
  std::error_code error;
  for (const Path& path : std::filesystem::directory_iterator(top_ / folder, error))
    names.insert(path.filename());
  if (error)
    FailWithErrno("list " + Quote((top_ / folder).lexically_normal().native()), error.value());
  return names;
}

std::string FolderTree::Read(const Path& file, uint64_t offset, size_t length) const {
  return ReadAt(OpenFile(top_ / file, O_RDONLY).get(), offset, length);
}

FileAttributes FolderTree::AttributesOf(const Path& path) const {
  return ReadAttributes(top_ / path);
}

}  // namespace bulkhead
