#include "guest/volumes/saver.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "base/async/combinators.h"
#include "base/text/text.h"
#include "guest/platform/platform.h"
#include "guest/processes/all_processes.h"
#include "guest/processes/standstill.h"

namespace bulkhead::guest {
namespace {

bool IsWrittenFile(const ScannedPath& file) {
  return S_ISREG(file.status.st_mode) && !file.is_origin;
}

bool NeedsDigest(const ScannedPath& file) {
  return IsWrittenFile(file) && !platform().dates_mapped_writes();
}

// This changes nothing, but takes the lock that a write holds.
void AwaitWriteInProgress(const Path& file) { lremovexattr(file.c_str(), "trusted.absent"); }

}  // namespace

VolumeSaver::VolumeSaver(VolumeFolders folders) : folders_(std::move(folders)) {
  saved_[""].state = StateOf("", ScanVolume(folders_).at(""));
}

// Programs run on while most is sent. They are stopped for the rest if they have written more.
Task<> VolumeSaver::Save(const SaveVolume& request, MessageStream& host) {
  const Semaphore::Permit turn = co_await turn_.Acquire();
  if (std::filesystem::is_empty(folders_.upper) && FindChanges(saved_).empty()) co_return;
  if (request.end_processes()) co_await EndAllProcesses();
  Changes changes = FindChanges(saved_);
  if (changes.empty()) co_return;

  SentPaths sent = saved_;
  const auto send = [&]() -> Task<> {
    if (!request.end_processes()) co_await Settle(changes);
    co_await Send(changes, host);
    for (const auto& [path, change] : changes) sent[path] = {change.state, request.stamp()};
  };
  const bool mapped =
      !request.end_processes() && std::ranges::any_of(AllProcesses(), MayWriteThroughAMapping);
  if (mapped && platform().dates_mapped_writes()) {
    // So that no page fault that dated its file before the scan is still under way.
    Standstill moment;
    co_await moment.StopAll();
  }
  co_await send();

  // Times show that a file has not changed. A digest shows only that it is the same again.
  const bool may_have_changed = mapped && !platform().dates_mapped_writes();
  if (!request.end_processes() && (may_have_changed || !FindChanges(sent).empty())) {
    Standstill standstill;
    co_await standstill.StopAll();
    changes = FindChanges(sent);
    co_await send();
  }

  Event event;
  event.set_all_sent(true);
  co_await host.Send(event);
  co_await host.Expect<Input>();
  std::erase_if(sent, [&](const auto& each) {
    struct stat status{};
    return each.second.state == State() &&
           lstat((folders_.lower / each.first).c_str(), &status) != 0;
  });
  saved_ = std::move(sent);
}

VolumeSaver::Changes VolumeSaver::FindChanges(const SentPaths& sent) const {
  std::map<std::string, ScannedPath> files = ScanVolume(folders_);
  for (const auto& [path, earlier] : sent) files.try_emplace(path);
  Changes changes;
  for (const auto& [path, file] : files) {
    State state = StateOf(path, file);
    const auto earlier = sent.find(path);
    if (earlier == sent.end() || earlier->second.state != state)
      changes[path] = {file, std::move(state)};
  }
  return changes;
}

VolumeSaver::State VolumeSaver::StateOf(const std::string& path, const ScannedPath& file) const {
  if (!file.exists()) return {};
  const struct stat& status = file.status;
  State state{Format("{} {} {} {} {} {} {} {}.{} {}.{}", file.is_origin, status.st_ino,
                     status.st_nlink, status.st_size, status.st_mode, status.st_uid, status.st_gid,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec)};
  if (NeedsDigest(file)) state.digest = ContentsDigest::Of(folders_.upper / path, status.st_size);
  return state;
}

// Between the scan and the reading: after this, a write is either in its file, or gives that a
// later time than the scan saw. Times are coarse, are set as a write begins, and are set by a
// mapped page only when it is first written after a sync.
Task<> VolumeSaver::Settle(const Changes& changes) const {
  co_await Sleep(15ms);
  for (const auto& [path, changed] : changes) {
    if (IsWrittenFile(changed.file)) AwaitWriteInProgress(folders_.upper / path);
  }
  syncfs(OpenFile(folders_.upper, O_RDONLY).get());
}

// Each state becomes that of what was sent.
Task<> VolumeSaver::Send(Changes& changes, MessageStream& host) const {
  std::map<std::pair<bool, ino_t>, std::string> first_names;
  for (auto& [path, changed] : changes) {
    const struct stat& status = changed.file.status;
    Event event;
    VolumeChange& change = *event.mutable_volume_change();
    change.set_path(path);
    change.set_mode(status.st_mode);
    change.set_uid(status.st_uid);
    change.set_gid(status.st_gid);
    change.set_modified_seconds(status.st_mtim.tv_sec);
    change.set_modified_nanos(status.st_mtim.tv_nsec);
    if (saved_.contains(path)) change.set_last_saved(saved_.at(path).stamp);
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_new] =
          first_names.try_emplace({changed.file.is_origin, status.st_ino}, path);
      if (!is_new) change.set_same_as(first->second);
    }
    State& state = changed.state;
    if (!change.same_as().empty()) {
      state = changes.at(change.same_as()).state;
    } else if (S_ISLNK(status.st_mode)) {
      const std::optional<std::string> target = ReadTarget(folders_, path, changed.file);
      change.set_target(target.value_or(""));
      state.missed = !target;
    } else if (S_ISREG(status.st_mode)) {
      state.digest = {};
      state.missed = !co_await SendContents(folders_, std::move(event), changed.file, host,
                                            NeedsDigest(changed.file) ? &state.digest : nullptr);
      continue;
    }
    co_await host.Send(event);
  }
}

}  // namespace bulkhead::guest
