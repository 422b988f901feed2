#include "guest/files/collect.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io/glob.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {
namespace {

Fd OpenAs(const Account& account, const Path& path) {
  const FilesAsUser as_user(account);
  return Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

Task<> SendCollectedFiles(const Bundle& bundle, MessageStream& host) {
  if (bundle.collect().empty()) co_return;
  const Account account = FindUser().account;
  const ListFolder list = [&](const Path& folder) -> Task<std::vector<FolderEntry>> {
    const FilesAsUser as_user(account);
    co_return ListLocalFolder(defaults().folder / folder);
  };
  for (const Path& path :
       co_await MatchFiles({bundle.collect().begin(), bundle.collect().end()}, list)) {
    Fd file = OpenAs(account, defaults().folder / path);
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    FdStream contents(std::move(file));
    Event event;
    event.mutable_file()->set_path(path);
    event.mutable_file()->set_executable(status.st_mode & S_IXUSR);
    do {
      co_await host.Send(event);
      event.Clear();
      event.mutable_file()->set_data(co_await contents.Read());
    } while (!event.file().data().empty());
  }
}

}  // namespace bulkhead::guest
