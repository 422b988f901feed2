#include "guest/processes/user.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

Defaults& MutableDefaults() {
  static Defaults current{"user", {"user", {1000, 1000}, "/home/user", "/bin/bash"}, "/home/user"};
  return current;
}

}  // namespace

User FindUser(std::string_view name) {
  if (!name.empty()) return LookUpUser(name);
  try {
    return LookUpUser(defaults().login);
  } catch (const Error&) {  // A sandbox whose /etc/passwd was damaged can still be mended.
    return defaults().user;
  }
}

const Defaults& defaults() { return MutableDefaults(); }

void SetDefaults(const Settle& settle) {
  const std::string login = settle.user().empty() ? "user" : settle.user();
  Defaults next{
      login, LookUpUser(login), settle.folder(), {settle.env().begin(), settle.env().end()}};
  if (next.folder.empty()) next.folder = next.user.home;
  MakeFolderFor(next.user.account, next.folder);
  MutableDefaults() = std::move(next);
}

void MakeFolderFor(const Account& owner, const Path& folder) {
  std::error_code absent;
  if (std::filesystem::is_directory(folder, absent)) return;
  const Path path = folder.filename() == "." ? folder.parent_path() : WithoutLastSlash(folder);
  MakeFolderFor(owner, path.parent_path());
  const std::string action = "make the folder " + Quote(path.native());
  Checked(mkdir(path.c_str(), 0755), action);
  Checked(chown(path.c_str(), owner.uid, owner.gid), action);
}

Environment UserEnvironment(const User& user) {
  const std::string own_programs = user.home / ".local/bin";
  Environment environment = defaults().variables;
  environment.insert(
      {{"HOME", user.home},
       {"LANG", "C.UTF-8"},
       {"LOGNAME", user.name},
       {"PATH", own_programs + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
       {"SHELL", user.shell},
       {"USER", user.name}});
  return environment;
}

Path AbsolutePath(std::string_view path, const User& user) {
  if (path.find('\0') != path.npos)
    Fail(Code::kInvalidArgument, "a path cannot hold a NUL character");
  if (path == "~" || path.starts_with("~/")) return Path(user.home).concat(path.substr(1));
  return defaults().folder / path;
}

Path UserPath(std::string_view path, const User& user) {
  return WithoutLastSlash(AbsolutePath(path, user).lexically_normal());
}

bool IsWithin(const Path& path, const Path& top) {
  return (path / "").native().starts_with((top / "").native());
}

Path WithoutLastSlash(const Path& path) { return path.has_filename() ? path : path.parent_path(); }

// Not setfsuid, which /proc/sys ignores; and not by the C library, which would change every thread.
FilesAsUser::FilesAsUser(const Account& account) {
  syscall(SYS_setgroups, account.groups.size(), account.groups.data());
  syscall(SYS_setresgid, -1, account.gid, -1);
  syscall(SYS_setresuid, -1, account.uid, -1);
}

FilesAsUser::~FilesAsUser() {
  syscall(SYS_setresuid, -1, 0, -1);
  syscall(SYS_setresgid, -1, 0, -1);
  syscall(SYS_setgroups, 0, nullptr);
}

Pipe PipeOf(const Account& account) {
  const FilesAsUser as_user(account);
  return {};
}

}  // namespace bulkhead::guest
