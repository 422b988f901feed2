#include "templates/recipe/pack.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/io/file_selection.h"
#include "base/text/text_file.h"

namespace bulkhead::recipe {
namespace {

// Hides what is ignored, and remembers all else that is looked at.
class VisitedTree final : public FolderTree {
 public:
  VisitedTree(const Path& top, IgnoreRules ignored)
      : FolderTree(top), ignored_(std::move(ignored)) {}

  std::optional<FileFacts> Find(const Path& path) const override {
    const bool ignored = ignored_.Covers(path);
    if (ignored && !ignored_.has_exceptions()) return std::nullopt;
    std::optional<FileFacts> facts = FolderTree::Find(path);
    if (facts && ignored && !S_ISDIR(facts->mode)) return std::nullopt;
    if (facts && !ignored && !path.empty()) visited_.emplace(path, *facts);
    return facts;
  }

  const std::map<std::string, FileFacts>& visited() const { return visited_; }

 private:
  const IgnoreRules ignored_;
  mutable std::map<std::string, FileFacts> visited_;
};

class TarWriter {
 public:
  explicit TarWriter(const Fd& output) {
    Check(archive_write_set_format_gnutar(tar_.get()));
    Check(archive_write_open_fd(tar_.get(), output.get()));
  }

  void Add(const std::string& path, const FileFacts& facts, const FileTree& tree) {
    if (!S_ISREG(facts.mode) && !S_ISDIR(facts.mode) && !S_ISLNK(facts.mode)) return;
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), path.c_str());
    archive_entry_set_mode(entry.get(), facts.mode);
    archive_entry_set_mtime(entry.get(), facts.modified_at, 0);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(facts.size));
    if (S_ISLNK(facts.mode)) archive_entry_set_symlink(entry.get(), facts.target.c_str());
    Check(archive_write_header(tar_.get(), entry.get()));
    for (uint64_t offset = 0; offset < facts.size; offset += 1_MiB) {
      const std::string piece =
          tree.Read(path, offset, std::min<uint64_t>(1_MiB, facts.size - offset));
      Check(archive_write_data(tar_.get(), piece.data(), piece.size()));
    }
  }

  void Close() { Check(archive_write_close(tar_.get())); }

 private:
  void Check(la_ssize_t status) const {
    if (status < ARCHIVE_WARN)
      Fail(Code::kInternal, "cannot pack the folder: {}", archive_error_string(tar_.get()));
  }

  std::unique_ptr<archive, int (*)(archive*)> tar_{archive_write_new(), archive_write_free};
};

}  // namespace

void PackContext(const Path& folder, const Path& ignore_file,
                 const std::vector<std::string>& sources, const Fd& tar_file) {
  const VisitedTree tree(folder,
                         IgnoreRules(Exists(ignore_file) ? ReadTextFile(ignore_file, 1_MiB) : ""));
  for (const std::string& source : std::set(sources.begin(), sources.end())) {
    // A "**" goes further with --parents, and a last link further without.
    for (const bool keep_parents : {false, true}) {
      if (keep_parents && source.find("**") == std::string::npos) continue;
      FileSelection selection(tree, IgnoreRules(""), keep_parents);
      selection.Add(source);
      while (selection.Next()) continue;
    }
  }
  TarWriter tar(tar_file);
  for (const auto& [path, facts] : tree.visited()) tar.Add(path, facts, tree);
  tar.Close();
}

}  // namespace bulkhead::recipe
