#include "store/blob_store.h"

#include <sys/stat.h>

#include "base/async/offload.h"
#include "base/error.h"
#include "base/text.h"

namespace bulkhead {
namespace {

class DirectoryBlobStore final : public BlobStore {
 public:
  explicit DirectoryBlobStore(Path root) : root_(std::move(root)) {}

  Task<> Put(std::string key, std::string bytes) override {
    return Offload([path = PathOf(key), bytes = std::move(bytes)] {
      MakeFolder(path.parent_path());
      WriteFileDurably(path, bytes);
    });
  }

  Task<std::string> Get(std::string key) override {
    return Offload([path = PathOf(key)] { return ReadFile(path); });
  }

  Task<> Remove(std::string key) override {
    return Offload([path = PathOf(key)] { unlink(path.c_str()); });
  }

  Task<std::vector<Entry>> List(std::string folder) override {
    return Offload([root = root_, top = PathOf(folder)] {
      std::vector<Entry> entries;
      std::error_code absent;
      for (const auto& file : std::filesystem::recursive_directory_iterator(top, absent)) {
        struct stat status{};
        if (stat(file.path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
        entries.push_back({file.path().lexically_relative(root),
                           std::chrono::system_clock::from_time_t(status.st_mtime)});
      }
      return entries;
    });
  }

 private:
  Path PathOf(std::string_view key) const {
    for (const std::string_view part : Split(key, '/')) {
      if (part.empty() || part.starts_with('.'))
        Fail(Code::kInternal, "bad blob key {}", Quote(key));
    }
    return root_ / key;
  }

  Path root_;
};

}  // namespace

std::unique_ptr<BlobStore> OpenDirectoryBlobStore(const Path& root) {
  return std::make_unique<DirectoryBlobStore>(root);
}

}  // namespace bulkhead
