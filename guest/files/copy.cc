#include "guest/files/copy.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "base/text/text.h"
#include "guest/processes/user.h"
#include "schemas/guest_copy.pb.h"

namespace bulkhead::guest {
namespace {

class Copier {
 public:
  explicit Copier(const CopyOrder& copy) : destination_(copy.destination()) {
    if (copy.owner().empty()) return;
    owner_ = FindUser(copy.owner()).account;
    // As in Docker, a number alone is the group's too.
    if (ParseNumber<uid_t>(copy.owner())) owner_.gid = owner_.uid;
  }

  void Take(const Entry& entry) {
    if (entry.name().empty()) return WriteAll(file_.get(), entry.data());
    FinishFile();
    const bool renamed = entry.alone() && destination_.has_filename() && !IsFolder(destination_);
    const Path path = renamed ? destination_ : destination_ / entry.name();
    const std::string action = "copy to " + Quote(path.native());
    if (S_ISDIR(entry.mode())) {
      MakeOwnFolders(path);
      Checked(chown(path.c_str(), owner_.uid, owner_.gid), action);
      Checked(chmod(path.c_str(), entry.mode() & 07777), action);
      return;
    }
    MakeOwnFolders(path.parent_path());
    unlink(path.c_str());
    if (S_ISLNK(entry.mode())) {
      Checked(symlink(entry.data().c_str(), path.c_str()), action);
      Checked(lchown(path.c_str(), owner_.uid, owner_.gid), action);
      return;
    }
    file_ = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL);
    Checked(fchown(file_.get(), owner_.uid, owner_.gid), action);
    Checked(fchmod(file_.get(), entry.mode() & 07777), action);
    WriteAll(file_.get(), entry.data());
    modified_at_ = entry.modified_at();
  }

  void FinishFile() {
    const std::array times = {timespec{modified_at_}, timespec{modified_at_}};
    if (file_) futimens(file_.get(), times.data());
    file_ = Fd();
  }

 private:
  static bool IsFolder(const Path& path) {
    std::error_code absent;
    return std::filesystem::is_directory(path, absent);
  }

  void MakeOwnFolders(const Path& folder) const {
    Path partial;
    for (const Path& part : folder) {
      partial /= part;
      if (IsFolder(partial)) continue;
      const std::string action = "make the folder " + Quote(partial.native());
      Checked(mkdir(partial.c_str(), 0755), action);
      Checked(chown(partial.c_str(), owner_.uid, owner_.gid), action);
    }
  }

  Path destination_;
  Account owner_{0, 0};
  Fd file_;
  time_t modified_at_ = 0;
};

}  // namespace

Task<> ReceiveCopy(MessageStream& host) {
  Copier copier(co_await host.Expect<CopyOrder>());
  while (const std::optional<Entry> entry = co_await host.Receive<Entry>()) copier.Take(*entry);
  copier.FinishFile();
}

}  // namespace bulkhead::guest
