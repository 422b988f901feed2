#include "guest/user.h"

#include <sys/fsuid.h>

#include "base/async/combinators.h"

namespace bulkhead::guest {
namespace {

// The user's own, or opening /dev/stdout would be refused.
Pipe UserPipe() {
  const FilesAsUser as_user;
  return {};
}

}  // namespace

Environment UserEnvironment() {
  return {{"HOME", kHome},
          {"LANG", "C.UTF-8"},
          {"LOGNAME", "user"},
          {"PATH",
           "/home/user/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
          {"SHELL", "/bin/bash"},
          {"USER", "user"}};
}

Path UserPath(std::string_view path) {
  if (path.find('\0') != path.npos)
    Fail(Code::kInvalidArgument, "a path cannot hold a NUL character");
  if (path == "~" || path.starts_with("~/")) path.remove_prefix(std::min<size_t>(path.size(), 2));
  const Path whole = (Path(kHome) / path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

FilesAsUser::FilesAsUser() {
  setfsgid(kUser.gid);
  setfsuid(kUser.uid);
}

FilesAsUser::~FilesAsUser() {
  setfsuid(0);
  setfsgid(0);
}

std::unique_ptr<UserProcess> UserProcess::Start(Command command) {
  Pipe in = UserPipe();
  Pipe out = UserPipe();
  Pipe err = UserPipe();
  command.fds.insert({{0, in.reader.get()}, {1, out.writer.get()}, {2, err.writer.get()}});
  command.account = kUser;
  command.outlives_us = true;  // Nothing does, and a death signal would show in the process.
  if (command.folder.empty()) command.folder = kHome;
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
