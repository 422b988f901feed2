#include "templates/recipe/context.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <set>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "templates/recipe/ignore.h"

namespace bulkhead::recipe {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMostContextBytes = 32 * 1024_MiB;

// From the context's top, whatever slashes and dots it is written with.
Path InContext(std::string_view path) {
  const Path normal = (Path("/") / path).lexically_normal().relative_path();
  return normal.has_filename() ? normal : normal.parent_path();
}

// How many parts the shorter of the two has, if they match that far.
std::optional<size_t> CommonParts(const Path& path, std::string_view source) {
  size_t count = 0;
  auto part = path.begin();
  for (const Path& pattern : InContext(source)) {
    if (part == path.end()) break;
    if (pattern != *part && fnmatch(pattern.c_str(), part->c_str(), 0) != 0) return std::nullopt;
    ++part;
    ++count;
  }
  return count;
}

class ContextWriter {
 public:
  ContextWriter(const Path& top, const std::vector<std::string>& sources, const Fd& output)
      : top_(top),
        sources_(sources),
        ignored_(Exists(top / ".dockerignore") ? ReadTextFile(top / ".dockerignore", 1_MiB) : "") {
    Check(archive_write_set_format_gnutar(tar_.get()));
    Check(archive_write_open_fd(tar_.get(), output.get()));
    AddFolder({});
    Check(archive_write_close(tar_.get()));
  }

 private:
  void AddFolder(const Path& folder) {
    std::error_code error;
    const std::set<Path> in_order(fs::directory_iterator(top_ / folder, error), {});
    if (error) FailWithErrno("list " + Quote((top_ / folder).native()), error.value());
    for (const Path& path : in_order) {
      const Path name = folder / path.filename();
      const auto leads_here = [&](const std::string& source) {
        return CommonParts(name, source).has_value();
      };
      if (std::ranges::none_of(sources_, leads_here)) continue;
      struct stat status{};
      Checked(lstat(path.c_str(), &status), "read " + Quote(path.native()));
      const bool ignored = ignored_.Covers(name);
      if (!ignored) Add(name, status);
      if (S_ISDIR(status.st_mode) && (!ignored || ignored_.has_exceptions())) AddFolder(name);
    }
  }

  void Add(const Path& name, const struct stat& status) {
    const mode_t mode = status.st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) return;
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), mode);
    archive_entry_set_mtime(entry.get(), status.st_mtime, 0);
    archive_entry_set_size(entry.get(), S_ISREG(mode) ? status.st_size : 0);
    if (S_ISLNK(mode))
      archive_entry_set_symlink(entry.get(), fs::read_symlink(top_ / name).c_str());
    Check(archive_write_header(tar_.get(), entry.get()));
    if (!S_ISREG(mode)) return;
    const Fd file = OpenFile(top_ / name, O_RDONLY);
    for (off_t offset = 0; offset < status.st_size; offset += 1_MiB) {
      const std::string piece = ReadAt(file.get(), offset, 1_MiB);
      Check(archive_write_data(tar_.get(), piece.data(), piece.size()));
    }
  }

  void Check(la_ssize_t status) const {
    if (status < ARCHIVE_WARN)
      Fail(Code::kInternal, "cannot pack the folder: {}", archive_error_string(tar_.get()));
  }

  Path top_;
  const std::vector<std::string>& sources_;
  IgnoreRules ignored_;
  std::unique_ptr<archive, int (*)(archive*)> tar_{archive_write_new(), archive_write_free};
};

}  // namespace

std::optional<std::string> NameInCopy(const Path& path, bool is_folder, std::string_view source) {
  const auto depth = std::ranges::distance(InContext(source));
  if (CommonParts(path, source) != depth) return std::nullopt;
  auto part = std::next(path.begin(), depth);
  if (part == path.end()) return is_folder ? "" : path.filename();
  Path below;
  for (; part != path.end(); ++part) below /= *part;
  return below;
}

ContextReader::ContextReader(const Path& tar_file, std::vector<std::string> sources)
    : file_(OpenFile(tar_file, O_RDONLY)),
      tar_(archive_read_new(), archive_read_free),
      sources_(std::move(sources)),
      matched_(sources_.size()) {
  archive_read_support_format_tar(tar_.get());
  archive_read_support_filter_gzip(tar_.get());
  if (archive_read_open_fd(tar_.get(), file_.get(), 64_KiB) != ARCHIVE_OK) FailToRead();
}

std::vector<guest::Entry> ContextReader::Next() {
  std::vector<guest::Entry> entries;
  for (size_t size = 0; size < 1_MiB && !ended_;) {
    std::optional<guest::Entry> entry = in_file_ ? guest::Entry() : NextEntry();
    if (!entry) continue;
    if (in_file_) entry->set_data(ReadPiece());
    size += entry->ByteSizeLong() + 64;
    if (entry->ByteSizeLong() > 0) entries.push_back(std::move(*entry));
  }
  if (const auto missed = std::ranges::find(matched_, false); ended_ && missed != matched_.end()) {
    Fail(Code::kInvalidArgument, "{} is not in the build's folder, or .dockerignore leaves it out",
         Quote(sources_[missed - matched_.begin()]));
  }
  return entries;
}

std::string ContextReader::Digest() {
  std::string digest;
  for (std::vector<guest::Entry> entries; !(entries = Next()).empty();) {
    for (guest::Entry& entry : entries) {
      entry.clear_modified_at();
      entry.AppendToString(&digest);
      digest = Sha256Hex(digest);
    }
  }
  return digest;
}

// Nothing for one that is not wanted.
std::optional<guest::Entry> ContextReader::NextEntry() {
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(tar_.get(), &header);
  ended_ = status == ARCHIVE_EOF;
  if (ended_) return std::nullopt;
  if (status < ARCHIVE_WARN || !archive_entry_pathname(header)) FailToRead();
  // A small upload can unpack to any size, and even what is skipped takes time.
  bytes_seen_ += 512 + std::clamp<uint64_t>(archive_entry_size(header), 0, kMostContextBytes);
  if (bytes_seen_ > kMostContextBytes) Fail(Code::kInvalidArgument, "the upload holds over 32 GiB");
  const Path path = InContext(archive_entry_pathname(header));
  const mode_t mode = archive_entry_mode(header);

  std::optional<guest::Entry> entry;
  for (size_t i = 0; i < sources_.size(); ++i) {
    const std::optional<std::string> name = NameInCopy(path, S_ISDIR(mode), sources_[i]);
    if (!name) continue;
    matched_[i] = true;
    if (name->empty()) continue;
    entry.emplace().set_name(*name);
    entry->set_alone(NameInCopy(path, /*is_folder=*/true, sources_[i]) == "");
  }
  if (!entry) return std::nullopt;
  if (archive_entry_hardlink(header) || (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))) {
    Fail(Code::kInvalidArgument, "{} is not a file, a folder or a symbolic link",
         Quote(path.native()));
  }
  files_named_ += entry->alone();
  entry->set_mode(mode);
  entry->set_modified_at(archive_entry_mtime(header));
  if (const char* target = archive_entry_symlink(header)) entry->set_data(target);
  in_file_ = S_ISREG(mode);
  return entry;
}

// Always a full one but at the file's end, so that the digest does not depend on the compression.
std::string ContextReader::ReadPiece() {
  std::string piece(256_KiB, '\0');
  const la_ssize_t count = archive_read_data(tar_.get(), piece.data(), piece.size());
  if (count < 0) FailToRead();
  in_file_ = std::cmp_equal(count, piece.size());
  return piece.substr(0, count);
}

void ContextReader::FailToRead() const {
  const char* const reason = archive_error_string(tar_.get());
  Fail(Code::kInvalidArgument, "the upload is not a tar file: {}", Quote(reason ? reason : ""));
}

void PackContext(const Path& folder, const std::vector<std::string>& sources, const Fd& tar_file) {
  const ContextWriter writer(folder, sources, tar_file);
}

}  // namespace bulkhead::recipe
