#include "store/blobs/blob_store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/lanes.h"
#include "base/async/offload.h"
#include "base/error.h"
#include "base/io/disk.h"
#include "base/text/text.h"
#include "store/reserve.h"

namespace bulkhead {
namespace {

constexpr const char* kDraftPrefix = ".draft-";

void LinkOrCopy(const Fd& from, const Path& to) {
  const TemporaryFolder draft(to.parent_path(), kDraftPrefix);
  const Path source = PathToFd(from.get());
  if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, (draft / "file").c_str(), AT_SYMLINK_FOLLOW) !=
      0) {
    RequireDiskSpace(to.parent_path(), BytesOnDisk(source));
    CopySparse(from.get(), OpenFile(draft / "file", O_WRONLY | O_CREAT).get());
  }
  MoveDurably(draft / "file", to);
}

using FolderWalk = std::filesystem::recursive_directory_iterator;

// As a process leaves one that is killed while it writes.
void RemoveIfAbandonedDraft(const Path& folder) {
  const auto is_recent = [](const Path& path) {
    std::error_code absent;
    const auto written = std::filesystem::last_write_time(path, absent);
    return !absent && std::chrono::file_clock::now() - written < 24h;
  };
  if (folder.filename().native().starts_with(kDraftPrefix) && !is_recent(folder) &&
      !is_recent(folder / "file"))
    RemoveTree(folder);
}

std::vector<BlobStore::Entry> NextEntries(FolderWalk& walk, const Path& root) {
  std::vector<BlobStore::Entry> entries;
  for (; walk != FolderWalk() && entries.size() < 1000; ++walk) {
    const Path& file = walk->path();
    if (file.filename().native().starts_with('.')) walk.disable_recursion_pending();
    RemoveIfAbandonedDraft(file);
    struct stat status{};
    if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    entries.push_back({file.lexically_relative(root),
                       std::chrono::system_clock::from_time_t(status.st_mtime),
                       static_cast<uint64_t>(status.st_size)});
  }
  return entries;
}

class DirectoryBlobStore final : public BlobStore {
 public:
  explicit DirectoryBlobStore(Path root) : root_(std::move(root)) {}

  Task<> Put(std::string key, std::string bytes) override {
    const bool large = bytes.size() >= 4_MiB;
    auto write = [path = PathOf(key), bytes = std::move(bytes)] {
      MakeFolderDurably(path.parent_path());
      RequireDiskSpace(path.parent_path(), bytes.size());
      WriteFileDurably(path, bytes);
    };
    return large ? Offload(Lane::kWriting, std::move(write)) : Offload(std::move(write));
  }

  Task<> PutPieces(std::string key, Pieces pieces) override {
    const Path path = PathOf(key);
    const auto draft = co_await Offload([folder = path.parent_path(), size = pieces.size] {
      MakeFolderDurably(folder);
      RequireDiskSpace(folder, size);
      return std::make_shared<TemporaryFolder>(folder, kDraftPrefix);
    });
    const SharedFd file = Share(OpenFile(*draft / "file", O_WRONLY | O_CREAT));
    const ByteSource source = pieces.open();
    for (std::string piece; !(piece = co_await source()).empty();)
      co_await Offload([file, piece] { WriteAll(file->get(), piece); });
    co_await Offload([draft, path] { MoveDurably(*draft / "file", path); });
  }

  Task<std::string> Get(std::string key) override {
    return Offload([path = PathOf(key)] { return ReadFile(path); });
  }

  Task<std::string> GetRange(std::string key, uint64_t offset, size_t length) override {
    return Offload(
        [=, path = PathOf(key)] { return ReadAt(OpenFile(path, O_RDONLY).get(), offset, length); });
  }

  Task<> PutFile(std::string key, SharedFd file) override {
    return Offload(Lane::kWriting, [path = PathOf(key), file] {
      MakeFolderDurably(path.parent_path());
      if (!Exists(path)) LinkOrCopy(*file, path);
      utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    });
  }

  Task<> GetFile(std::string key, Path file) override {
    return Offload([path = PathOf(key), file] { LinkOrCopy(OpenFile(path, O_RDONLY), file); });
  }

  Task<> Remove(std::string key) override {
    return Offload([path = PathOf(key)] { unlink(path.c_str()); });
  }

  Task<bool> Renew(std::string key) override {
    return Offload(
        [path = PathOf(key)] { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; });
  }

  Task<> Walk(std::string folder, Visitor visit) override {
    const auto walk = co_await Offload([top = PathOf(folder)] {
      std::error_code absent;
      return std::make_shared<FolderWalk>(top, absent);
    });
    while (*walk != FolderWalk())
      co_await visit(co_await Offload([walk, root = root_] { return NextEntries(*walk, root); }));
  }

 private:
  Path PathOf(std::string_view key) const {
    CheckBlobKey(key);
    return root_ / key;
  }

  Path root_;
};

}  // namespace

Task<std::vector<BlobStore::Entry>> BlobStore::List(std::string folder) {
  std::vector<Entry> all;
  co_await Walk(std::move(folder), [&](std::vector<Entry> page) -> Task<> {
    co_return void(std::ranges::move(page, std::back_inserter(all)));
  });
  std::ranges::sort(all, {}, &Entry::key);
  co_return all;
}

Task<> BlobStore::RemoveIf(std::string folder, std::function<bool(const Entry&)> unwanted) {
  co_await Walk(std::move(folder), [&](std::vector<Entry> page) -> Task<> {
    for (const Entry& blob : page) {
      if (unwanted(blob)) co_await Remove(blob.key);
    }
  });
}

void CheckBlobKey(std::string_view key) {
  for (const std::string_view part : Split(key, '/')) {
    if (part.empty() || part.starts_with('.')) Fail(Code::kInternal, "bad blob key {}", Quote(key));
  }
}

std::unique_ptr<BlobStore> OpenDirectoryBlobStore(const Path& root) {
  return std::make_unique<DirectoryBlobStore>(root);
}

}  // namespace bulkhead
