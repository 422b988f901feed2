#include "templates/recipe/context.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include <climits>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "store/reserve.h"

namespace bulkhead::recipe {
namespace {

// From the context's top, whatever slashes and dots it is written with.
Path InContext(std::string_view path) {
  if (path.size() > PATH_MAX) Fail(Code::kInvalidArgument, "the name {} is too long", Quote(path));
  const Path normal = (Path("/") / path).lexically_normal().relative_path();
  return normal.has_filename() ? normal : normal.parent_path();
}

std::string KeyOf(const Path& path) {
  return path.parent_path().native() + '\0' + path.filename().native();
}

class TarReader {
 public:
  explicit TarReader(const Path& file) : file_(OpenFile(file, O_RDONLY)) {
    archive_read_support_format_tar(tar_.get());
    archive_read_support_filter_gzip(tar_.get());
    if (archive_read_open_fd(tar_.get(), file_.get(), 64_KiB) != ARCHIVE_OK) FailToRead();
  }

  // Null at the end.
  archive_entry* Next() {
    archive_entry* header = nullptr;
    const int status = archive_read_next_header(tar_.get(), &header);
    if (status == ARCHIVE_EOF) return nullptr;
    if (status < ARCHIVE_WARN || !archive_entry_pathname(header)) FailToRead();
    return header;
  }

  std::string Read() {
    const la_ssize_t count = archive_read_data(tar_.get(), piece_.data(), piece_.size());
    if (count < 0) FailToRead();
    return piece_.substr(0, count);
  }

 private:
  [[noreturn]] void FailToRead() const {
    const char* const reason = archive_error_string(tar_.get());
    Fail(Code::kInvalidArgument, "the upload is not a tar file: {}", Quote(reason ? reason : ""));
  }

  Fd file_;
  std::unique_ptr<archive, int (*)(archive*)> tar_{archive_read_new(), archive_read_free};
  std::string piece_ = std::string(256_KiB, '\0');
};

}  // namespace

Context::Context(const Path& tar_file, uint64_t limit)
    : contents_(OpenFile(tar_file.parent_path(), O_TMPFILE | O_RDWR)) {
  nodes_[KeyOf({})] = {S_IFDIR | 0755};
  TarReader tar(tar_file);
  uint64_t end = 0;
  // A small upload can unpack to any size.
  const auto append = [&](std::string_view bytes) {
    if (end + bytes.size() > limit)
      Fail(Code::kInvalidArgument, "the upload holds over {} MiB", limit / 1_MiB);
    if (end / 16_MiB != (end + bytes.size()) / 16_MiB)
      RequireDiskSpace(tar_file.parent_path(), 16_MiB);
    WriteAt(contents_.get(), std::exchange(end, end + bytes.size()), bytes);
  };
  while (archive_entry* const header = tar.Next()) {
    Node node{archive_entry_mode(header), archive_entry_mtime(header), end};
    if (const char* const target = archive_entry_symlink(header))
      append(std::string_view(target).substr(0, PATH_MAX));
    for (std::string piece; !(piece = tar.Read()).empty();) append(piece);
    node.size = end - node.offset;
    if (const char* const first = archive_entry_hardlink(header)) {
      const auto found = nodes_.find(KeyOf(InContext(first)));
      node = found == nodes_.end() ? Node() : found->second;
    }
    const Path path = InContext(archive_entry_pathname(header));
    if (!path.empty() && (S_ISREG(node.mode) || S_ISDIR(node.mode) || S_ISLNK(node.mode))) {
      Add(path, node);
    } else {
      Count(path);
    }
  }
}

void Context::Add(const Path& path, const Node& node) {
  if (!nodes_.contains(KeyOf(path.parent_path()))) Add(path.parent_path(), {S_IFDIR | 0755});
  Count(path);
  nodes_[KeyOf(path)] = node;
}

void Context::Count(const Path& path) {
  bytes_of_names_ += path.native().size() + 128;
  if (bytes_of_names_ > 128_MiB)
    Fail(Code::kInvalidArgument,
         "the upload has too many files; leave some out with .dockerignore");
}

std::optional<FileFacts> Context::Find(const Path& path) const {
  const auto found = nodes_.find(KeyOf(path));
  if (found == nodes_.end()) return std::nullopt;
  const Node& node = found->second;
  FileFacts facts{.mode = node.mode, .modified_at = node.modified_at};
  if (S_ISREG(node.mode)) facts.size = node.size;
  if (S_ISLNK(node.mode)) facts.target = Read(path, 0, std::min<uint64_t>(node.size, PATH_MAX));
  return facts;
}

std::set<std::string> Context::List(const Path& folder) const {
  const std::string prefix = folder.native() + '\0';
  std::set<std::string> names;
  for (auto node = nodes_.upper_bound(prefix);
       node != nodes_.end() && node->first.starts_with(prefix); ++node)
    names.insert(node->first.substr(prefix.size()));
  return names;
}

std::string Context::Read(const Path& file, uint64_t offset, size_t length) const {
  return ReadAt(contents_.get(), nodes_.at(KeyOf(file)).offset + offset, length);
}

}  // namespace bulkhead::recipe
