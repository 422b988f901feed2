#include "worker/volumes/saving.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "templates/storage_quota.h"
#include "volumes/merge.h"
#include "worker/machines/machines.h"
#include "worker/programs/guest_request.h"

namespace bulkhead {
namespace {

constexpr Duration kLongestSilence = 2min;

[[noreturn]] void FailMalformed() {
  Fail(Code::kInvalidArgument, "the guest's account of its changes is malformed");
}

class Save {
 public:
  Save(const WorkerContext& context, Machine& machine, const VolumeWriter& writer, int drive)
      : context_(context), machine_(machine), writer_(writer), drive_(drive) {}

  // Nothing if there are no changes.
  Task<std::optional<VolumeVersion>> Run() {
    if (machine_.vm().ran_out_of_memory())
      Fail(Code::kConflict, "its VM was ended for lack of memory");
    const MountedVolume& volume = machine_.mounts.volumes[drive_];
    VolumeCatalog::Change change{
        .cause = writer_.cause, .stamp = RandomNumber(), .owner = volume.owner()};
    if (!writer_.job.empty()) {
      change.key = SaveKey(writer_.job, volume.mount());
      change.key_after = volume.saves_after();
      change.job_began_at = volume.version();
    }
    guest::Request request;
    request.mutable_save_volume()->set_drive(drive_);
    request.mutable_save_volume()->set_stamp(change.stamp);
    request.mutable_save_volume()->set_end_processes(!writer_.job.empty());
    agent_ = co_await WithDeadline(kLongestSilence, "reaching the guest", machine_.Open(request));
    co_await Advance();
    if (!event_) co_return std::nullopt;

    // A job's writes have nowhere else to stay, and it was let in while there was room.
    if (writer_.job.empty()) co_await RequireStorageRoom(context_.store, writer_.tenant);
    change.stage = std::bind_front(&Save::Receive, this);
    change.edit = [this](VolumeEditor& editor, ChunkRef staged) {
      return Merge(editor, mounted_, changes_, staged);
    };
    const auto version = co_await context_.machines.mounts().catalog().Commit(
        {writer_.tenant, VolumeName(volume.mount().name())}, std::move(change));
    // A guest that misses this sends the same again, which changes nothing.
    if (writer_.job.empty()) co_await Within(30s, Failure(Acknowledge()));
    co_return version;
  }

 private:
  Task<> Advance() {
    const Duration patience = std::min<Duration>(kLongestSilence, deadline_ - Now());
    const auto next = [&]() -> Task<> { event_ = co_await NextEvent(*agent_); };
    // A silent guest is not worth another try.
    if (patience <= 0s || !co_await Within(patience, next()))
      Fail(Code::kConflict, "the guest took too long to send them");
  }

  Task<> Acknowledge() {
    co_await SendStart(*agent_);
    co_await NextEvent(*agent_);
  }

  Task<> Receive(Stager& stager, VolumeTree& latest) {
    while (event_ && event_->has_volume_change()) {
      const guest::VolumeChange told = event_->volume_change();
      co_await Advance();
      listed_ += told.path().size() + 200;
      if (listed_ > size_.memory_mib * 1_MiB / 2)
        Fail(Code::kTooLarge, "too many files have changed for a machine of its memory");
      const std::string path = PathInVolume(told.path());
      PathChange change{.attributes = AttributesOf(told), .file = ++files_};
      if (path.empty() && !S_ISDIR(told.mode())) FailMalformed();
      if (!told.same_as().empty()) {
        const auto same = changes_.find(told.same_as());
        if (same == changes_.end() || S_ISDIR(same->second.attributes.mode) || path.empty())
          FailMalformed();
        change = same->second;
      } else if (S_ISREG(told.mode())) {
        change.contents = co_await ReceiveFile(told, stager, co_await latest.FileAt(path));
      } else if (S_ISLNK(told.mode())) {
        if (told.target().size() >= kPageBytes) FailMalformed();
        change.contents = co_await stager.Add(told.target());
      }
      change.last_saved = told.last_saved();
      changes_[path] = change;
    }
    if (!event_ || !event_->all_sent()) FailMalformed();
  }

  Task<PageRun> ReceiveFile(const guest::VolumeChange& told, Stager& stager, PageRun earlier) {
    PageRun origin = co_await mounted_.FileAt(PathInVolume(told.origin()));
    origin.size = std::min(origin.size, told.size());
    co_await stager.Begin(origin, earlier);
    for (; event_ && event_->has_file(); co_await Advance()) {
      const std::string& data = event_->file().data();
      if (std::max<uint64_t>(data.size(), kPageBytes) > allowance_) FailMalformed();
      allowance_ -= std::max<uint64_t>(data.size(), kPageBytes);
      if (!data.empty()) co_await stager.Write(event_->offset(), data);
    }
    co_return co_await stager.End(told.size());
  }

  static ErofsInode AttributesOf(const guest::VolumeChange& told) {
    const mode_t mode = told.mode();
    const bool known =
        mode == 0 || S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode);
    if (!known || told.modified_nanos() >= 1'000'000'000) FailMalformed();
    return {.mode = static_cast<uint16_t>(mode),
            .uid = told.uid(),
            .gid = told.gid(),
            .modified = {told.modified_seconds(), told.modified_nanos()}};
  }

  const WorkerContext& context_;
  Machine& machine_;
  const VolumeWriter& writer_;
  const int drive_;
  const Resources size_ = machine_.reservation() ? machine_.reservation()->size() : Resources();
  // All that was written is on its disk, and may be sent twice. Even an emulator sends 2 MiB a
  // second.
  uint64_t allowance_ = size_.disk_mib * 2_MiB + 64_MiB;
  const Time deadline_ = Now() + 5min + size_.disk_mib * 1s;

  VolumeTree mounted_ = TreeOf(*machine_.mounts.versions.at(drive_));
  std::unique_ptr<MessageStream> agent_;
  std::optional<guest::Event> event_;  // The next one.
  PathChanges changes_;
  size_t listed_ = 0;  // About what those take in memory.
  uint32_t files_ = 0;
};

}  // namespace

Task<VolumeSaves> SaveVolumes(const WorkerContext& context, Machine& machine,
                              const VolumeWriter& writer) {
  VolumeSaves saves;
  for (int drive = 0; drive < machine.mounts.volumes.size(); ++drive) {
    const VolumeMount& mount = machine.mounts.volumes[drive].mount();
    if (mount.read_only()) continue;
    VolumeSave& save = *saves.Add();
    save.set_name(mount.name());
    save.set_path(mount.path());
    const auto attempt = [&]() -> Task<> {
      if (const auto version = co_await Save(context, machine, writer, drive).Run()) {
        save.set_version(version->version());
        *save.mutable_conflicts() = version->conflicts();
      }
    };
    // A sandbox keeps what it cannot save. A job's writes would go with its VM.
    const bool is_job = !writer.job.empty();
    const auto may_pass = [&](const Error& error) {
      return error.transient() || (is_job && error.code() == Code::kExhausted);
    };
    const Time end = Now() + (is_job ? 10min : 2s);
    std::optional<Error> error;
    while ((error = co_await Failure(attempt())) && may_pass(*error) && !machine.exit_status() &&
           Now() < end)
      co_await Sleep(500ms);
    if (error && is_job && may_pass(*error)) throw Error(*error);
    if (error) save.set_error(ToValidUtf8(error->what()));
  }
  co_return saves;
}

}  // namespace bulkhead
