#include "guest/volumes/saver.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/io/erofs.h"
#include "base/text/text.h"
#include "guest/platform/platform.h"
#include "guest/processes/control_group.h"
#include "guest/processes/standstill.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kPiece = 256_KiB;

// None unless it is a regular file.
Fd OpenIfThere(const Path& path) {
  struct stat status{};
  Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENXIO)
    FailWithErrno("read " + Quote(path.native()));
  return file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(file)
                                                                            : Fd();
}

// The same through no link, which is how the host finds it.
Fd OpenBelow(Path folder, const Path& path) {
  for (const Path& name : path.parent_path()) {
    folder /= name;
    if (!std::filesystem::is_directory(std::filesystem::symlink_status(folder))) return {};
  }
  return OpenIfThere(folder / path.filename());
}

// The start of the first page from `offset` on that is no hole.
uint64_t NextData(const Fd& file, uint64_t offset) {
  const off_t data = lseek(file.get(), static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0) return errno == ENXIO ? UINT64_MAX : offset;
  return data / kErofsBlock * kErofsBlock;
}

std::string DigestOf(const Fd& file, uint64_t size) {
  size_t digest = 0;
  for (uint64_t offset = 0; (offset = NextData(file, offset)) < size; offset += kPiece)
    digest = digest * 31 + std::hash<std::string>()(ReadAt(file.get(), offset, kPiece));
  return std::to_string(digest);
}

}  // namespace

VolumeSaver::VolumeSaver(VolumeFolders folders) : folders_(std::move(folders)) {
  saved_[""].state = StateOf("", ScanVolume(folders_).at(""));
}

// Programs run on while most is sent. They are stopped only if they have written more by then.
Task<> VolumeSaver::Save(const SaveVolume& request, MessageStream& host) {
  const Semaphore::Permit turn = co_await turn_.Acquire();
  if (std::filesystem::is_empty(folders_.upper) && FindChanges(saved_).empty()) co_return;
  if (request.end_processes()) co_await EndAllProcesses();
  const auto find_changes = [&](const SentPaths& since) {
    // A page that is mapped dates its file only when it is first written after this.
    if (!request.end_processes()) syncfs(OpenFile(folders_.upper, O_RDONLY).get());
    return FindChanges(since);
  };
  Changes changes = find_changes(saved_);
  if (changes.empty()) co_return;

  SentPaths sent = saved_;
  const auto send = [&]() -> Task<> {
    // File times are coarse. Whatever is written after this has a later one than was seen.
    if (!request.end_processes()) co_await Sleep(15ms);
    co_await Send(changes, host);
    for (const auto& [path, change] : changes) sent[path] = {change.state, request.stamp()};
  };
  co_await send();
  if (!request.end_processes() && !find_changes(sent).empty()) {
    Standstill standstill;
    co_await standstill.StopAll();
    changes = find_changes(sent);
    co_await send();
  }

  Event event;
  event.set_all_sent(true);
  co_await host.Send(event);
  co_await host.Expect<Input>();
  std::erase_if(sent, [&](const auto& each) {
    struct stat status{};
    return each.second.state.empty() && lstat((folders_.lower / each.first).c_str(), &status) != 0;
  });
  saved_ = std::move(sent);
}

VolumeSaver::Changes VolumeSaver::FindChanges(const SentPaths& sent) const {
  std::map<std::string, ScannedPath> files = ScanVolume(folders_);
  for (const auto& [path, earlier] : sent) files.try_emplace(path);
  Changes changes;
  for (const auto& [path, file] : files) {
    std::string state = StateOf(path, file);
    const auto earlier = sent.find(path);
    if (earlier == sent.end() || earlier->second.state != state)
      changes[path] = {file, std::move(state)};
  }
  return changes;
}

std::string VolumeSaver::StateOf(const std::string& path, const ScannedPath& file) const {
  if (!file.exists()) return "";
  const struct stat& status = file.status;
  std::string state =
      Format("{} {} {} {} {} {} {}.{} {}.{}", status.st_ino, status.st_nlink, status.st_size,
             status.st_mode, status.st_uid, status.st_gid, status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  if (file.is_origin) return state + " unchanged";
  if (!S_ISREG(status.st_mode) || platform().dates_mapped_writes()) return state;
  const Fd contents = OpenIfThere(folders_.upper / path);
  return contents ? state + DigestOf(contents, status.st_size) : state;
}

Task<> VolumeSaver::Send(const Changes& changes, MessageStream& host) const {
  std::map<std::pair<bool, ino_t>, std::string> first_names;
  for (const auto& [path, changed] : changes) {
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
    if (S_ISLNK(status.st_mode)) {
      std::error_code gone;  // Then it has changed again.
      change.set_target(std::filesystem::read_symlink(folders_.merged / path, gone));
    }
    const bool has_contents = S_ISREG(status.st_mode) && change.same_as().empty();
    co_await (has_contents ? SendFile(std::move(event), changed.file, host) : host.Send(event));
  }
}

// Only the pages in which it differs from its origin.
Task<> VolumeSaver::SendFile(Event event, const ScannedPath& file, MessageStream& host) const {
  VolumeChange& change = *event.mutable_volume_change();
  const uint64_t size = file.status.st_size;
  const Fd origin = OpenBelow(folders_.lower, file.origin);
  const Fd contents =
      OpenIfThere((file.is_origin ? folders_.merged : folders_.upper) / change.path());
  change.set_size(size);
  if (origin) change.set_origin(file.origin);
  co_await host.Send(event);
  if (!contents || (file.is_origin && origin)) co_return;

  Stopwatch silence;
  for (uint64_t offset = 0; offset < size; offset += kPiece) {
    if (!origin) offset = NextData(contents, offset);
    if (offset >= size) break;
    const size_t length = std::min<uint64_t>(kPiece, size - offset);
    const size_t padded = ErofsBlocksFor(length) * kErofsBlock;
    std::string ours = ReadAt(contents.get(), offset, length);
    std::string theirs = origin ? ReadAt(origin.get(), offset, padded) : "";
    ours.resize(padded);
    theirs.resize(padded);
    const auto differs = [&](size_t at) {
      return ours.compare(at, kErofsBlock, theirs, at, kErofsBlock) != 0;
    };
    for (size_t start = 0, end = 0; start < padded; start = end + kErofsBlock) {
      for (end = start; end < padded && differs(end);) end += kErofsBlock;
      // An empty piece shows that we are still at it.
      if (end == start && silence.Elapsed() < 5s) continue;
      event.set_offset(offset + start);
      event.mutable_file()->set_data(ours.substr(start, std::min(end, length) - start));
      co_await host.Send(event);
      silence.Lap();
    }
    co_await Yield();
  }
}

}  // namespace bulkhead::guest
