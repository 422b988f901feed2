#include "store/blobs/blob_store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/offload.h"
#include "base/error.h"
#include "base/io/disk.h"
#include "base/text/text.h"
#include "store/reserve.h"

namespace bulkhead {
namespace {

void LinkOrCopy(const Fd& from, const Path& to) {
  const TemporaryFolder draft(to.parent_path(), ".draft-");
  const Path source = Format("/proc/self/fd/{}", from.get());
  if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, (draft / "file").c_str(), AT_SYMLINK_FOLLOW) !=
      0) {
    struct stat status{};
    Checked(fstat(from.get(), &status), "inspect a file");
    RequireDiskSpace(to.parent_path(), status.st_blocks * S_BLKSIZE);
    CopySparse(from.get(), OpenFile(draft / "file", O_WRONLY | O_CREAT).get());
  }
  MoveDurably(draft / "file", to);
}

class DirectoryBlobStore final : public BlobStore {
 public:
  explicit DirectoryBlobStore(Path root) : root_(std::move(root)) {}

  Task<> Put(std::string key, std::string bytes) override {
    return Offload([path = PathOf(key), bytes = std::move(bytes)] {
      MakeFolderDurably(path.parent_path());
      RequireDiskSpace(path.parent_path(), bytes.size());
      WriteFileDurably(path, bytes);
    });
  }

  Task<> PutPieces(std::string key, Pieces pieces) override {
    const Path path = PathOf(key);
    const auto draft = co_await Offload([folder = path.parent_path(), size = pieces.size] {
      MakeFolderDurably(folder);
      RequireDiskSpace(folder, size);
      return std::make_shared<TemporaryFolder>(folder, ".draft-");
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
    return Offload([path = PathOf(key), file] {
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

  Task<std::vector<Entry>> List(std::string folder) override {
    return Offload([root = root_, top = PathOf(folder)] {
      std::vector<Entry> entries;
      std::error_code absent;
      std::filesystem::recursive_directory_iterator walk(top, absent);
      for (; walk != decltype(walk)(); ++walk) {
        const auto& file = *walk;
        if (file.path().filename().native().starts_with('.')) walk.disable_recursion_pending();
        struct stat status{};
        if (stat(file.path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
        entries.push_back({file.path().lexically_relative(root),
                           std::chrono::system_clock::from_time_t(status.st_mtime),
                           static_cast<uint64_t>(status.st_size)});
      }
      return entries;
    });
  }

 private:
  Path PathOf(std::string_view key) const {
    CheckBlobKey(key);
    return root_ / key;
  }

  Path root_;
};

}  // namespace

void CheckBlobKey(std::string_view key) {
  for (const std::string_view part : Split(key, '/')) {
    if (part.empty() || part.starts_with('.')) Fail(Code::kInternal, "bad blob key {}", Quote(key));
  }
}

std::unique_ptr<BlobStore> OpenDirectoryBlobStore(const Path& root) {
  return std::make_unique<DirectoryBlobStore>(root);
}

}  // namespace bulkhead
