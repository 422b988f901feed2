#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/error.h"
#include "base/io/relative_path.h"
#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/arguments.h"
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

FileInfo::Type TypeAtEnd(const FileInfo& info) {
  return info.has_resolved() ? info.resolved().type() : info.type();
}

// We have to be able to fill it.
mode_t FolderMode(const FileInfo& folder) { return (folder.mode() & 0777) | S_IRWXU; }

// Like `ls` and `cp`, a command does what it can and then fails.
void RequireWhole(const FileList& list) {
  std::vector<std::string> errors;
  for (const FileInfo& entry : list.entries()) {
    if (entry.has_error()) errors.push_back(Printable(entry.error()));
  }
  if (!errors.empty()) Fail(Code::kPermissionDenied, "{}", Join(errors, "\n"));
}

class RemoteFiles {
 public:
  explicit RemoteFiles(std::string sandbox) : sandbox_(std::move(sandbox)) {}

  std::string Target(std::string_view action, const Path& path) const {
    return Format("{}/files{}?path={}", SandboxPath(sandbox_), action,
                  PercentEncode(path.native()));
  }
  ApiClient& api() { return api_; }

  Task<std::optional<FileInfo>> Find(const Path& path) {
    try {
      co_return co_await api_.Call<FileInfo>("GET", Target("/stat", path));
    } catch (const Error& error) {
      if (error.code() != Code::kNotFound) throw;
    }
    co_return std::nullopt;
  }

  Task<> Upload(const Path& local, const Path& remote) {
    namespace fs = std::filesystem;
    const fs::file_status status = fs::symlink_status(local);
    const auto mode = static_cast<unsigned>(status.permissions() & fs::perms::all);
    if (fs::is_directory(status)) {
      co_await api_.Call<FileInfo>(
          "POST", Format("{}&mode={:o}", Target("/mkdir", remote), mode | S_IRWXU));
      for (const auto& entry : fs::directory_iterator(local))
        co_await Upload(entry, remote / entry.path().filename());
    } else if (fs::is_symlink(status)) {
      co_await api_.Call<FileInfo>("POST", Target("/symlink", remote) + "&target=" +
                                               PercentEncode(fs::read_symlink(local).native()));
    } else if (fs::is_regular_file(status)) {
      co_await UploadFile(local, remote, mode);
    } else {
      Complain(Format("skipped {}: it is not a file, folder or link", Quote(local.native())));
    }
  }

  // The names come from the guest, so each is written below `folder` and through no link.
  Task<> Download(const FileInfo& remote, const Path& folder, const Path& name) {
    if (remote.type() == FileInfo::DIRECTORY) {
      const Fd parent = name.has_parent_path() ? OpenFolderBelow(folder, name.parent_path())
                                               : OpenFile(folder, O_PATH);
      mkdirat(parent.get(), name.filename().c_str(), FolderMode(remote));
      OpenFolderBelow(folder, name);
    } else if (remote.type() == FileInfo::SYMLINK) {
      LinkBelow(folder, name.native(), remote.target());
    } else if (remote.type() == FileInfo::FILE) {
      DraftBelow draft(folder, name.native(), remote.mode() & 0777);
      co_await api_.Download(Target("", remote.path()),
                             [&](std::string_view part) { WriteAll(draft.fd(), part); });
      draft.Commit();
    } else {
      Complain(Format("skipped {}: it is not a file, folder or link", Quote(remote.path())));
    }
  }

 private:
  Task<> UploadFile(const Path& local, const Path& remote, unsigned mode) {
    try {
      co_return co_await api_.Upload(Format("{}&mode={:o}", Target("", remote), mode),
                                     OpenFile(local, O_RDONLY));
    } catch (const Error& error) {
      if (error.code() != Code::kPermissionDenied) throw;
    }
    // Someone else's file may be ours to write, though its mode is not ours to change.
    co_await api_.Upload(Target("", remote), OpenFile(local, O_RDONLY));
  }

  std::string sandbox_;
  ApiClient api_{RequireApi()};
};

// "ID:PATH" is in a sandbox. A local name with a colon is written with a slash before it.
std::optional<std::pair<std::string, Path>> RemotePlace(const std::string& argument) {
  const auto [id, path] = Cut(argument, ':');
  if (id == argument || id.find('/') != id.npos) return std::nullopt;
  return std::pair(std::string(id), Path(path.empty() ? "." : path));
}

Task<> CopyIn(const Path& given, const std::string& id, Path remote) {
  if (!Exists(given)) FailWithErrno("read " + Quote(given.native()));
  RemoteFiles files(id);
  const Path local = std::filesystem::canonical(given);
  const std::optional<FileInfo> there = co_await files.Find(remote);
  if (!remote.has_filename() || (there && TypeAtEnd(*there) == FileInfo::DIRECTORY))
    remote /= given.has_filename() ? given.filename() : local.filename();
  co_await files.Upload(local, remote);
}

Task<> CopyOut(const std::string& id, const Path& remote, Path local) {
  RemoteFiles files(id);
  auto top = co_await files.api().Call<FileInfo>("GET", files.Target("/stat", remote));
  if (top.has_resolved()) top.set_mode(top.resolved().mode());
  if (top.type() == FileInfo::SYMLINK)
    top.set_type(TypeAtEnd(top) == FileInfo::DIRECTORY ? FileInfo::DIRECTORY : FileInfo::FILE);
  // Named as the user wrote it, not as the guest says.
  const Path named = remote.has_filename() ? remote.filename() : remote.parent_path().filename();
  if (!local.has_filename() || std::filesystem::is_directory(local))
    local /= named == ".." ? "." : named;
  if (top.type() != FileInfo::DIRECTORY) {
    co_return co_await files.Download(top, std::filesystem::absolute(local).parent_path(),
                                      local.filename());
  }
  MakeFolder(local, FolderMode(top));
  const auto list =
      co_await files.api().Call<FileList>("GET", files.Target("/list", remote) + "&recursive=true");
  for (const FileInfo& entry : list.entries())
    co_await files.Download(entry, local, Path(entry.path()).lexically_relative(top.path()));
  RequireWhole(list);
}

Task<int> CopyCommand(const FileOptions& options) {
  const auto from = RemotePlace(options.path);
  const auto to = RemotePlace(options.other);
  if (from.has_value() == to.has_value())
    Fail(Code::kInvalidArgument,
         "one side, and only one, must be SANDBOX:PATH; write a local name with a colon as ./NAME");
  const WaitNotice notice("the files to be copied");
  co_await (to ? CopyIn(options.path, to->first, to->second)
               : CopyOut(from->first, from->second, options.other));
  co_return 0;
}

Task<int> LsCommand(const FileOptions& options) {
  const WaitNotice notice("the sandbox");
  RemoteFiles files(options.id);
  const auto list = co_await files.api().Call<FileList>(
      "GET", Format("{}&recursive={}", files.Target("/list", options.path), options.recursive));
  std::vector<std::vector<std::string>> rows;
  for (const FileInfo& entry : list.entries()) {
    const std::string suffix = entry.type() == FileInfo::DIRECTORY ? "/"
                               : entry.target().empty()            ? ""
                                                                   : " -> " + entry.target();
    rows.push_back(
        {Format("{:04o}", entry.mode()), Format("{:.0f}", entry.size()), entry.path() + suffix});
  }
  Print(options.json ? ToJson(list) + '\n' : Table(rows));
  RequireWhole(list);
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
  RemoteFiles files(options.id);
  const WaitNotice notice("the sandbox");
  const auto error = co_await Failure(files.api().Call<FileInfo>(
      "DELETE", Format("{}&recursive={}", files.Target("", options.path), options.recursive)));
  if (!error) co_return 0;
  const bool is_full = std::string_view(error->what()).ends_with("not empty");
  Fail(error->code(), "{}{}", error->what(), is_full && !options.recursive ? "; add -r" : "");
}

Task<int> WatchCommand(const FileOptions& options) {
  RemoteFiles files(options.id);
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
