#include "guest/user.h"

#include <sys/fsuid.h>

#include "base/async/combinators.h"
#include "base/text.h"

namespace bulkhead::guest {
namespace {

// Its own, or opening /dev/stdout would be refused.
Pipe PipeOf(const Account& account) {
  const FilesAsUser as_user(account);
  return {};
}

// The line of /etc/passwd or /etc/group with this name or number. A static program cannot load the
// modules that the C library would ask.
std::vector<std::string> FindEntry(const Path& file, std::string_view key) {
  const std::string text = Exists(file) ? ReadFile(file) : "";
  for (const std::string_view line : Split(text, '\n')) {
    const auto fields = Split(line, ':');
    if (fields.size() >= 3 && (fields[0] == key || fields[2] == key)) {
      std::vector<std::string> entry(fields.begin(), fields.end());
      entry.resize(7);
      return entry;
    }
  }
  return {};
}

uint32_t IdOf(const std::vector<std::string>& entry, std::string_view key, std::string_view kind) {
  if (const auto id = ParseNumber<uint32_t>(entry.empty() ? key : entry[2])) return *id;
  if (key == "root") return 0;
  Fail(Code::kInvalidArgument, "the image has no {} {}", kind, Quote(key));
}

Defaults& MutableDefaults() {
  static Defaults current{{"user", {1000, 1000}, "/home/user", "/bin/bash"}, "/home/user"};
  return current;
}

}  // namespace

User FindUser(std::string_view name) {
  if (name.empty()) return defaults().user;
  const auto [login, group] = Cut(name, ':');
  const std::vector<std::string> entry = FindEntry("/etc/passwd", login);
  User user{std::string(login), {IdOf(entry, login, "user"), 0}, "/", "/bin/sh"};
  if (!entry.empty()) {
    user.name = entry[0];
    user.account.gid = ParseNumber<gid_t>(entry[3]).value_or(0);
    if (!entry[5].empty()) user.home = entry[5];
    if (!entry[6].empty()) user.shell = entry[6];
  }
  if (!group.empty()) user.account.gid = IdOf(FindEntry("/etc/group", group), group, "group");
  return user;
}

const Defaults& defaults() { return MutableDefaults(); }

void SetDefaults(const Settle& settle) {
  Defaults next{FindUser(settle.user().empty() ? "user" : settle.user()),
                settle.folder(),
                {settle.env().begin(), settle.env().end()}};
  if (next.folder.empty()) next.folder = next.user.home;
  if (!Exists(next.folder)) {
    MakeFolder(next.folder, 0755);
    Checked(chown(next.folder.c_str(), next.user.account.uid, next.user.account.gid),
            "hand over the working folder");
  }
  MutableDefaults() = std::move(next);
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

Path UserPath(std::string_view path, const User& user) {
  if (path.find('\0') != path.npos)
    Fail(Code::kInvalidArgument, "a path cannot hold a NUL character");
  const bool from_home = path == "~" || path.starts_with("~/");
  if (from_home) path.remove_prefix(std::min<size_t>(path.size(), 2));
  const Path whole = ((from_home ? user.home : defaults().folder) / path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

FilesAsUser::FilesAsUser(const Account& account) {
  setfsgid(account.gid);
  setfsuid(account.uid);
}

FilesAsUser::~FilesAsUser() {
  setfsuid(0);
  setfsgid(0);
}

std::unique_ptr<UserProcess> UserProcess::Start(Command command) {
  const Account account = command.account.value_or(defaults().user.account);
  Pipe in = PipeOf(account);
  Pipe out = PipeOf(account);
  Pipe err = PipeOf(account);
  command.fds.insert({{0, in.reader.get()}, {1, out.writer.get()}, {2, err.writer.get()}});
  command.account = account;
  command.outlives_us = true;  // Nothing does, and a death signal would show in the process.
  if (command.folder.empty()) command.folder = defaults().folder;
  return std::unique_ptr<UserProcess>(
      new UserProcess{Process(command), FdStream(std::move(in.writer)),
                      FdStream(std::move(out.reader)), FdStream(std::move(err.reader))});
}

Task<ExitStatus> UserProcess::Wait() {
  if (exit_notices && !ended())
    exit_noticed = co_await Race(process.Wait(), exit_notices->Read()) == 1;
  co_return exit_noticed ? ExitStatus() : co_await process.Wait();
}

}  // namespace bulkhead::guest
