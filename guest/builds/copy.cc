#include "guest/builds/copy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>

#include "base/text/text.h"
#include "guest/processes/user.h"
#include "model/entry_reader.h"

namespace bulkhead::guest {
namespace {

class Copier {
 public:
  explicit Copier(const CopyOrder& copy)
      : in_scratch_(copy.in_scratch()),
        destination_(Path(in_scratch_ ? kScratchFolder : "/") / copy.destination()) {
    if (copy.owner().empty()) return;
    owner_ = FindUser(copy.owner()).account;
    // As in Docker, a number alone is the group's too.
    if (ParseNumber<uid_t>(copy.owner())) owner_->gid = owner_->uid;
  }

  void Take(const Entry& entry) {
    if (entry.name().empty()) {
      if (file_) WriteAll(file_.get(), entry.data());
      return;
    }
    FinishFile();
    const Path path = PlaceOf(entry);
    if (!in_scratch_ && IsInKernelFolder(path)) return;
    const Account folders_owner = owner_.value_or(Account{0, 0});
    MakeFolderFor(folders_owner, S_ISDIR(entry.mode()) ? path : path.parent_path());
    if (entry.name() == "." && !in_scratch_) return;
    if (!S_ISDIR(entry.mode())) Create(entry, path);
    unfinished_ = {path, entry};
  }

  // Only now, since a write takes away a file's capabilities and its set-user-id bit.
  void FinishFile() {
    file_ = Fd();
    if (!unfinished_) return;
    const auto [path, entry] = *std::exchange(unfinished_, std::nullopt);
    const Account owner = owner_.value_or(Account{entry.uid(), entry.gid()});
    Checked(lchown(path.c_str(), owner.uid, owner.gid), ActionOn(path));
    if (!S_ISLNK(entry.mode())) Checked(chmod(path.c_str(), entry.mode() & 07777), ActionOn(path));
    for (int i = 0; i + 1 < entry.attributes_size(); i += 2) {  // Not every kernel has every kind.
      const std::string& value = entry.attributes(i + 1);
      lsetxattr(path.c_str(), entry.attributes(i).c_str(), value.data(), value.size(), 0);
    }
    if (S_ISDIR(entry.mode()))
      folder_times_.emplace_back(path, entry.modified_at());
    else
      SetTime(path, entry.modified_at());
  }

  // Folders come last, since whatever is made in one dates it anew.
  void Finish() {
    FinishFile();
    for (const auto& [path, time] : folder_times_) SetTime(path, time);
  }

 private:
  static void SetTime(const Path& path, time_t time) {
    const std::array times = {timespec{time}, timespec{time}};
    utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  }

  static std::string ActionOn(const Path& path) { return "copy to " + Quote(path.native()); }

  Path PlaceOf(const Entry& entry) {
    std::error_code absent;
    const bool renames = entry.alone() && destination_.has_filename() &&
                         !std::filesystem::is_directory(destination_, absent);
    if (renamed_)
      Fail(Code::kInvalidArgument, "with several files, the destination must end in a slash");
    renamed_ = renames;
    return renames ? destination_ : destination_ / entry.name();
  }

  void Create(const Entry& entry, const Path& path) {
    unlink(path.c_str());
    if (!entry.linked_to().empty()) {
      Checked(link((destination_ / entry.linked_to()).c_str(), path.c_str()), ActionOn(path));
    } else if (S_ISLNK(entry.mode())) {
      Checked(symlink(entry.data().c_str(), path.c_str()), ActionOn(path));
    } else if (S_ISREG(entry.mode())) {
      file_ = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL);
      WriteAll(file_.get(), entry.data());
    } else {
      Checked(mknod(path.c_str(), entry.mode(), entry.device()), ActionOn(path));
    }
  }

  const bool in_scratch_;
  const Path destination_;
  std::optional<Account> owner_;
  bool renamed_ = false;
  Fd file_;
  std::optional<std::pair<Path, Entry>> unfinished_;
  std::vector<std::pair<Path, time_t>> folder_times_;
};

}  // namespace

Task<> ReceiveCopy(MessageStream& host) {
  Copier copier(co_await host.Expect<CopyOrder>());
  while (const std::optional<Entry> entry = co_await host.Receive<Entry>()) copier.Take(*entry);
  copier.Finish();
}

Task<> SendCopy(const CopyOut& request, const Layers& layers, MessageStream& host) {
  const Path top = request.in_scratch() ? kScratchFolder : PathToFd(layers.merged);
  EntryReader read(std::make_shared<FolderTree>(top), request.sources());
  for (Event event; !(*event.mutable_copied() = read()).entries().empty();)
    co_await host.Send(event);
}

}  // namespace bulkhead::guest
