#include "worker/machines/eviction.h"

#include <algorithm>

namespace bulkhead {

std::vector<CachedFile> ListCachedFiles(const std::vector<Path>& folders) {
  namespace fs = std::filesystem;
  std::vector<CachedFile> files;
  std::error_code gone;
  const auto freed_by = [&](const fs::directory_entry& entry) {
    return entry.is_symlink(gone) ? 0 : BytesOnDiskIfThere(entry);
  };
  for (const Path& folder : folders) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, gone)) {
      const auto used = entry.last_write_time(gone);
      if (gone) continue;
      CachedFile& file = files.emplace_back(
          CachedFile{entry, freed_by(entry), fs::file_time_type::clock::now() - used});
      for (const auto& part : fs::directory_iterator(entry, gone)) file.bytes += freed_by(part);
    }
  }
  return files;
}

std::vector<Path> ChooseEvictions(std::vector<CachedFile> files, const std::set<Path>& in_use,
                                  CacheLimits limits) {
  // Whoever has just asked for a file may not have opened it yet.
  constexpr Duration kTimeToOpen = 5s;
  std::ranges::sort(files, std::greater(), &CachedFile::unused_for);
  uint64_t bytes = 0;
  for (const CachedFile& file : files) bytes += file.bytes;
  std::vector<Path> victims;
  for (const CachedFile& file : files) {
    // The drafts and locks of snapshots go only by their age.
    const bool is_draft = file.path.extension() == ".draft" || file.path.extension() == ".lock";
    const bool is_due = file.unused_for > limits.age || (bytes > limits.bytes && !is_draft);
    if (!is_due || in_use.contains(file.path) || file.unused_for < kTimeToOpen) continue;
    victims.push_back(file.path);
    bytes -= file.bytes;
  }
  return victims;
}

}  // namespace bulkhead
