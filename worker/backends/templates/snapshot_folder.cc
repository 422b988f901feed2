#include "worker/backends/templates/snapshot_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/io/disk.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "templates/built_in.h"
#include "templates/initramfs.h"

namespace bulkhead {
namespace {

constexpr size_t kCachedSnapshots = 24;

Task<> MakeWhole(const Path& target, const std::function<Task<>(const Path&)>& make) {
  const Path drafts = target.native() + ".draft";
  RemoveTree(drafts);  // Of a maker that died.
  const TemporaryFolder draft(drafts);
  co_await make(draft.path());
  co_await Offload([folder = draft.path()] {
    for (const auto& file : std::filesystem::directory_iterator(folder)) Sync(file);
  });
  std::filesystem::rename(draft.path(), target);
  RemoveTree(drafts);
}

// Leaves those used last, and nothing of a maker that died or failed. It blocks.
void PruneSnapshots(const Path& folder) {
  namespace fs = std::filesystem;
  std::multimap<fs::file_time_type, Path, std::greater<>> by_use;
  for (const auto& entry : fs::directory_iterator(folder)) {
    std::error_code gone;
    const auto used = entry.last_write_time(gone);
    if (!entry.path().has_extension() && entry.is_directory(gone)) {
      by_use.emplace(used, entry);
    } else if (!gone && fs::file_time_type::clock::now() - used > 24h) {
      RemoveTree(entry);
    }
  }
  size_t count = 0;
  for (const auto& [time, path] : by_use) {
    if (++count > kCachedSnapshots) RemoveTree(path);
  }
}

}  // namespace

Task<Path> EnsureSnapshotFolder(SnapshotPlace place,
                                std::function<Task<>(const Path& draft)> make) {
  const Blueprint& blueprint = place.blueprint;
  const std::string needs =
      Format("{}; images {}; agent {}; {}; {}", place.pinned, Join(blueprint.layer_ids, " "),
             GuestAgentDigest(), place.backend, ToCanonicalBinary(blueprint.settings)) +
      (blueprint.volume_drives.empty() ? "" : "; volume drives");
  const Path snapshot =
      place.cache / Format("{}-{}", Cut(place.pinned, '@').first, Sha256Hex(needs).substr(0, 16));
  MakeFolder(place.cache);
  if (blueprint.pin) blueprint.pin->push_back(snapshot);
  if (blueprint.note_use && !IsBuiltIn(place.pinned)) blueprint.note_use(snapshot);
  for (; !Exists(snapshot); co_await Sleep(20ms)) {
    const Path lock_file = snapshot.native() + ".lock";
    const std::optional<Fd> lock = TryLock(lock_file);
    if (!lock || Exists(snapshot)) continue;
    utimensat(AT_FDCWD, lock_file.c_str(), nullptr, 0);
    co_await WithDeadline(15min + blueprint.settings.ready_timeout_ms() * 1ms, "making a snapshot",
                          MakeWhole(snapshot, make));
    // The others are a worker's own, and within its budget.
    if (IsBuiltIn(place.pinned)) co_await Offload([cache = place.cache] { PruneSnapshots(cache); });
  }
  utimensat(AT_FDCWD, snapshot.c_str(), nullptr, 0);
  co_return snapshot;
}

}  // namespace bulkhead
