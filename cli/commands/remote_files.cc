#include "cli/commands/remote_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/io/relative_path.h"
#include "base/text/text.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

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

}  // namespace

std::optional<std::pair<std::string, Path>> RemotePlace(const std::string& argument) {
  const auto [id, path] = Cut(argument, ':');
  if (id == argument || id.find('/') != id.npos) return std::nullopt;
  return std::pair(std::string(id), Path(path.empty() ? "." : path));
}

std::string RemoteFiles::Target(std::string_view action, const Path& path) const {
  return Format("{}/files{}?path={}{}", owner_, action, PercentEncode(path.native()), query_);
}

Task<Path> RemoteFiles::PlaceFor(const Path& local, Path remote) {
  if (!Exists(local)) FailWithErrno("read " + Quote(local.native()));
  const std::optional<FileInfo> there = co_await Find(remote);
  if (!remote.has_filename() || (there && TypeAtEnd(*there) == FileInfo::DIRECTORY))
    remote /=
        local.has_filename() ? local.filename() : std::filesystem::canonical(local).filename();
  co_return remote;
}

Task<> RemoteFiles::CopyOut(const Path& remote, Path local, bool keep_times) {
  auto top = co_await api_.Call<FileInfo>("GET", Target("/stat", remote));
  if (top.has_resolved()) top.set_mode(top.resolved().mode());
  if (top.type() == FileInfo::SYMLINK)
    top.set_type(TypeAtEnd(top) == FileInfo::DIRECTORY ? FileInfo::DIRECTORY : FileInfo::FILE);
  // Named as the user wrote it, not as the guest says.
  const Path named = remote.has_filename() ? remote.filename() : remote.parent_path().filename();
  if (!local.has_filename() || std::filesystem::is_directory(local))
    local /= named == ".." ? "." : named;
  if (top.type() != FileInfo::DIRECTORY) {
    co_return co_await Download(top, std::filesystem::absolute(local).parent_path(),
                                local.filename(), keep_times);
  }
  MakeFolder(local, FolderMode(top));
  const auto list =
      co_await api_.Call<FileList>("GET", Target("/list", remote) + "&recursive=true");
  for (const FileInfo& entry : list.entries())
    co_await Download(entry, local, Path(entry.path()).lexically_relative(top.path()), keep_times);
  RequireWhole(list);
}

Task<> RemoteFiles::PrintList(const Path& path, bool recursive, bool json) {
  const auto list = co_await api_.Call<FileList>(
      "GET", Format("{}&recursive={}", Target("/list", path), recursive));
  std::vector<std::vector<std::string>> rows;
  for (const FileInfo& entry : list.entries()) {
    const std::string suffix = entry.type() == FileInfo::DIRECTORY ? "/"
                               : entry.target().empty()            ? ""
                                                                   : " -> " + entry.target();
    rows.push_back(
        {Format("{:04o}", entry.mode()), Format("{:.0f}", entry.size()), entry.path() + suffix});
  }
  Print(json ? ToJson(list) + '\n' : Table(rows));
  RequireWhole(list);
}

Task<> RemoteFiles::Remove(const Path& path, bool recursive) {
  const auto error = co_await Failure(
      api_.Call<FileInfo>("DELETE", Format("{}&recursive={}", Target("", path), recursive)));
  if (!error) co_return;
  const bool is_full = std::string_view(error->what()).ends_with("not empty");
  Fail(error->code(), "{}{}", error->what(), is_full && !recursive ? "; add -r" : "");
}

Task<std::optional<FileInfo>> RemoteFiles::Find(const Path& path) {
  try {
    co_return co_await api_.Call<FileInfo>("GET", Target("/stat", path));
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
  }
  co_return std::nullopt;
}

// The names come from a guest, so each is written below `folder` and through no link.
Task<> RemoteFiles::Download(const FileInfo& remote, const Path& folder, const Path& name,
                             bool keep_times) {
  if (remote.type() == FileInfo::DIRECTORY) {
    const Fd parent = name.has_parent_path() ? OpenFolderBelow(folder, name.parent_path())
                                             : OpenFile(folder, O_PATH);
    mkdirat(parent.get(), name.filename().c_str(), FolderMode(remote));
    OpenFolderBelow(folder, name);
  } else if (remote.type() == FileInfo::SYMLINK) {
    LinkBelow(folder, name.native(), remote.target());
  } else if (remote.type() == FileInfo::FILE) {
    DraftBelow draft(folder, name.native(), remote.mode() & 0777);
    uint64_t size = 0;
    co_await api_.Download(Target("", remote.path()), [&](std::string_view part) {
      if (!IsZeros(part)) WriteAt(draft.fd(), size, part);  // Or else a hole.
      size += part.size();
    });
    Checked(ftruncate(draft.fd(), static_cast<off_t>(size)), "write " + Quote(name.native()));
    const timespec modified{remote.modified_at().seconds(), remote.modified_at().nanos()};
    if (keep_times) futimens(draft.fd(), std::array{modified, modified}.data());
    draft.Commit();
  } else {
    Complain(Format("skipped {}: it is not a file, folder or link", Quote(remote.path())));
  }
}

}  // namespace bulkhead
