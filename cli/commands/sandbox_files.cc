#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/error.h"
#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/arguments.h"
#include "cli/commands/remote_files.h"
#include "cli/commands/sandbox_commands.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"
#include "schemas/sandbox.pb.h"
#include "schemas/workspace.pb.h"

namespace bulkhead {
namespace {

struct FileOptions {
  std::string id;
  std::string path = ".";
  std::string other;
  bool recursive = false;
  bool json = false;
};

Task<> UploadFile(RemoteFiles& files, const Path& local, const Path& remote, unsigned mode) {
  try {
    co_return co_await files.api().Upload(Format("{}&mode={:o}", files.Target("", remote), mode),
                                          OpenFile(local, O_RDONLY));
  } catch (const Error& error) {
    if (error.code() != Code::kPermissionDenied) throw;
  }
  // Someone else's file may be ours to write, though its mode is not ours to change.
  co_await files.api().Upload(files.Target("", remote), OpenFile(local, O_RDONLY));
}

Task<> Upload(RemoteFiles& files, const Path& local, const Path& remote) {
  namespace fs = std::filesystem;
  const fs::file_status status = fs::symlink_status(local);
  const auto mode = static_cast<unsigned>(status.permissions() & fs::perms::all);
  if (fs::is_directory(status)) {
    co_await files.api().Call<FileInfo>(
        "POST", Format("{}&mode={:o}", files.Target("/mkdir", remote), mode | S_IRWXU));
    for (const auto& entry : fs::directory_iterator(local))
      co_await Upload(files, entry, remote / entry.path().filename());
  } else if (fs::is_symlink(status)) {
    co_await files.api().Call<FileInfo>(
        "POST", files.Target("/symlink", remote) +
                    "&target=" + PercentEncode(fs::read_symlink(local).native()));
  } else if (fs::is_regular_file(status)) {
    co_await UploadFile(files, local, remote, mode);
  } else {
    Complain(Format("skipped {}: it is not a file, folder or link", Quote(local.native())));
  }
}

Task<int> CopyCommand(const FileOptions& options) {
  const auto from = RemotePlace(options.path);
  const auto to = RemotePlace(options.other);
  if (from.has_value() == to.has_value())
    Fail(Code::kInvalidArgument,
         "one side, and only one, must be SANDBOX:PATH; write a local name with a colon as ./NAME");
  const WaitNotice notice("the files to be copied");
  RemoteFiles files(SandboxPath((to ? to : from)->first));
  if (to) {
    const Path remote = co_await files.PlaceFor(options.path, to->second);
    co_await Upload(files, std::filesystem::canonical(options.path), remote);
  } else {
    co_await files.CopyOut(from->second, options.other);
  }
  co_return 0;
}

Task<int> LsCommand(const FileOptions& options) {
  const WaitNotice notice("the sandbox");
  co_await RemoteFiles(SandboxPath(options.id))
      .PrintList(options.path, options.recursive, options.json);
  co_return 0;
}

Task<int> MoveCommand(const FileOptions& options) {
  MoveRequest request;
  request.set_from(TextArgument(options.path));
  request.set_to(TextArgument(options.other));
  co_await Ask<FileInfo>("POST", SandboxPath(options.id) + "/files/move", ToJson(request),
                         "the sandbox");
  co_return 0;
}

Task<int> UnlinkCommand(const FileOptions& options) {
  const WaitNotice notice("the sandbox");
  co_await RemoteFiles(SandboxPath(options.id)).Remove(options.path, options.recursive);
  co_return 0;
}

Task<int> WatchCommand(const FileOptions& options) {
  RemoteFiles files(SandboxPath(options.id));
  WaitNotice notice("changes; end with Ctrl-C");
  const auto show = [&](const ServerEvent& event) {
    notice.Withdraw();
    const auto change = FromJson<FileChange>(event.data, UnknownFields::kKeep);
    Print(options.json ? event.data + '\n'
                       : Table({{ToLower(FileChange::Kind_Name(change.kind())), change.path()}}));
  };
  co_await files.api().ReadEvents(
      Format("{}&recursive={}", files.Target("/watch", options.path), options.recursive), show);
  co_return 0;
}

}  // namespace

void AddSandboxFileCommands(Subcommand sandbox) {
  Subcommand copy = sandbox.Add("cp", "Copy a file or a folder into a sandbox, or out of it");
  FileOptions& ends = copy.Runs(CopyCommand);
  copy.Required("FROM", ends.path, "PATH or SANDBOX:PATH").Names(Referent::kPlace);
  copy.Required("TO", ends.other, "The other of the two").Names(Referent::kPlace);
  copy.Example({"./project", "SANDBOX:"});
  copy.Example({"SANDBOX:project/report.pdf", "."});
  copy.Note("In the sandbox, a relative path begins at /home/user.");

  const auto add = [&](const char* name, const char* help, Task<int> (*run)(const FileOptions&)) {
    Subcommand command = sandbox.Add(name, help);
    FileOptions& options = command.Runs(run);
    command.Required("SANDBOX", options.id, "The sandbox's id").Names(Referent::kSandbox);
    return std::pair<Subcommand, FileOptions&>(command, options);
  };
  for (auto [command, options] :
       {add("ls", "List a folder in a sandbox", LsCommand),
        add("watch", "Report changes to files as they happen", WatchCommand)}) {
    command.Option("path", options.path, "PATH", "The folder (default /home/user)");
    command.Flag("-r,--recursive", options.recursive, "And all below it");
    command.Flag("--json", options.json, "Print JSON");
  }
  auto [move, places] = add("mv", "Move a file or folder within a sandbox", MoveCommand);
  move.Required("FROM", places.path, "Its path");
  move.Required("TO", places.other, "Its new path, or a folder to move it into");
  auto [unlink, unwanted] = add("unlink", "Remove a file or folder in a sandbox", UnlinkCommand);
  unlink.Required("PATH", unwanted.path, "Its path");
  unlink.Flag("-r,--recursive", unwanted.recursive, "With all that is in it");
}

}  // namespace bulkhead
