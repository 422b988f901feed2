#include "worker/machines/cache_owners.h"

#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/messages.h"

namespace bulkhead {

void CacheOwners::NoteUse(const Tenant& tenant, const Path& file)
    const noexcept {  // NOLINT(bugprone-exception-escape): only if memory has run out.
  const Path link = folder_ / tenant.str() / file.filename();
  std::error_code ignored;
  std::filesystem::create_directories(link.parent_path(), ignored);
  std::filesystem::remove(link, ignored);
  std::filesystem::create_symlink(file, link, ignored);
}

Task<std::set<Path>> CacheOwners::Orphans() {
  co_await Within(1s, Failure(CatchUp()));
  co_return co_await Offload([folder = folder_, destroyed_at = destroyed_at_] {
    std::set<Path> orphans;
    std::error_code gone;
    for (const auto& [tenant, time] : destroyed_at) {
      for (const Path& link : std::filesystem::directory_iterator(folder / tenant.str(), gone)) {
        struct stat status{};
        if (lstat(link.c_str(), &status) != 0 ||
            WallTime(status.st_mtim.tv_sec * 1s + status.st_mtim.tv_nsec * 1ns) > time)
          continue;
        Exists(link) ? void(orphans.insert(std::filesystem::read_symlink(link)))
                     : void(unlink(link.c_str()));
      }
    }
    return orphans;
  });
}

Task<> CacheOwners::CatchUp() {
  while (const auto record = co_await keys_.destructions().Next(revision_)) {
    destroyed_at_[Tenant(record->value.tenant())] = FromTimestamp(record->value.at());
    revision_ = record->revision;
  }
}

}  // namespace bulkhead
