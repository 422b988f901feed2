#include "guest/files/upload.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/async/signal.h"
#include "base/async/sync.h"
#include "base/bytes.h"
#include "guest/files/metadata.h"
#include "guest/processes/standstill.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

// Held while a file is overwritten, or two uploads to it would leave a mixture.
Semaphore& OverwriteTurn() {
  static auto* const turn = new Semaphore(1);
  return *turn;
}

}  // namespace

Upload::Upload(const FileRequest& request, const Actor& actor, Path path, const Fd& disk)
    : request_(request), actor_(actor), path_(std::move(path)) {
  actor_.Do(path_, [this] {
    if (struct stat old{}; stat(path_.c_str(), &old) == 0) return CheckWritable(old);
    if (errno != ENOENT) FailWithErrno(action_);
    MakeDraft();
  });
  if (!draft_) {
    constexpr const char* kAside = "../work/upload";  // gVisor has no O_TMPFILE.
    contents_ =
        Fd(Checked(openat(disk.get(), kAside, O_CREAT | O_TRUNC | O_RDWR | O_CLOEXEC, 0), action_));
    unlinkat(disk.get(), kAside, 0);
  }
  // Even on the nameless file, where it only shows that it will fit.
  ReplaceMetadata(PathToFd(contents_.get()), request_.metadata());
}

void Upload::Append(std::string_view bytes) {
  WriteAll(contents_.get(), bytes);
  size_ += bytes.size();
}

Task<> Upload::Commit() {
  co_await Standstill::AwaitNone();
  if (draft_ && actor_.Do(path_, [this] { return PublishDraft(); })) co_return;
  Semaphore::Permit turn;
  // A pipe or a device may keep us waiting for ever.
  if (std::error_code absent; fs::is_regular_file(path_, absent)) {
    turn = co_await OverwriteTurn().Acquire();
    co_await Standstill::AwaitNone();
    CheckRoom();
    ReplaceMetadata(path_, request_.metadata());
  }
  FdStream file(actor_.Do(path_, [this] { return OpenEmptied(); }));
  co_await CopyInto(file);
}

void Upload::CheckWritable(const struct stat& old) const {
  if (S_ISDIR(old.st_mode)) FailWithErrno(action_, EISDIR);
  Checked(faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS), action_);
  const bool changes_mode = request_.has_mode() && (request_.mode() ^ old.st_mode) & 07777;
  if (changes_mode && !actor_.MayChangeModeOf(old.st_uid))
    FailWithErrno("change the mode of " + Quote(path_.native()), EPERM);
}

// In the nearest folder that exists, whose group and default ACL those below it will inherit.
void Upload::MakeDraft() {
  const bool dangles = fs::is_symlink(path_);
  while (fs::is_symlink(path_)) path_ = path_.parent_path() / fs::read_symlink(path_);
  if (!path_.has_filename()) FailWithErrno(action_, EISDIR);
  Path folder = path_.parent_path();
  while (!dangles && !fs::exists(folder)) folder = folder.parent_path();
  const mode_t mode = request_.has_mode() ? request_.mode() & 07777 : 0666;
  contents_ = Fd(Checked(
      open(draft_.emplace(folder).path().c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode),
      action_));
  if (request_.has_mode()) fchmod(contents_.get(), mode);  // Whatever the umask.
}

bool Upload::PublishDraft() const {
  fs::create_directories(path_.parent_path());
  if (renameat2(AT_FDCWD, draft_->path().c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) == 0)
    return true;
  if (errno != EEXIST && errno != EINVAL) FailWithErrno(action_);
  return false;
}

// On the VM's own disk there is always room, if the copy can free as much as it takes.
void Upload::CheckRoom() const {
  struct stat old{};
  struct statfs disk{};
  if (stat(path_.c_str(), &old) != 0 || statfs(path_.c_str(), &disk) != 0) return;
  if ((disk.f_type == OVERLAYFS_SUPER_MAGIC && Free(size_)) || disk.f_blocks == 0) return;
  const uint64_t freed = (old.st_blocks * 512 + disk.f_bsize - 1) / disk.f_bsize;
  if (size_ > (disk.f_bavail + freed) * disk.f_bsize) FailWithErrno(action_, ENOSPC);
}

// A MiB of the contents.
bool Upload::Free(uint64_t offset) const {
  return fallocate(contents_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   static_cast<off_t>(offset), 1_MiB) == 0;
}

Fd Upload::OpenEmptied() const {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  Fd file(Checked(open(path_.c_str(), kFlags, 0666), action_));
  if (request_.has_mode()) fchmod(file.get(), request_.mode() & 07777);
  return file;
}

Task<> Upload::CopyInto(FdStream& file) const {
  for (uint64_t offset = 0; offset < size_; offset += 1_MiB) {
    const std::string piece = ReadAt(contents_.get(), offset, std::min(1_MiB, size_ - offset));
    Free(offset);
    co_await file.Write(piece);
    co_await Yield();
    co_await Standstill::AwaitNone();
  }
}

}  // namespace bulkhead::guest
