#include "worker/programs/file_transfer.h"

#include <sys/stat.h>

#include <deque>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "model/program.h"

namespace bulkhead {
namespace {

// So that many small files do not cost a round trip each.
constexpr size_t kFilesAtOnce = 8;

// False once there is no room for more.
Task<bool> ReceiveFile(MessageStream& agent, const Path& path, ProgramOutput& output) {
  const std::optional<guest::Event> first = co_await NextIfReadable(agent);
  if (!first || first->entries().entries().empty()) {
    // A listing cannot give a name that is not UTF-8, so such a file is not found again.
    if (path.native().find("\uFFFD") != std::string::npos) output.BreakOffFiles();
    co_return true;
  }
  guest::FilePiece piece;
  piece.set_path(path);
  piece.set_executable(first->entries().entries(0).mode() & S_IXUSR);
  while (co_await output.AddFilePiece(piece)) {
    std::optional<guest::Event> event = co_await NextEvent(agent);
    if (!event) {
      output.EndFile();
      co_return true;
    }
    piece.clear_path();
    piece.set_data(std::move(*event->mutable_file()->mutable_data()));
  }
  co_return false;
}

}  // namespace

guest::Request StagedFiles::RequestFor(guest::FileRequest::Kind kind,
                                       const std::string& path) const {
  guest::Request request = GuestFileRequest(kind, path);
  guest::FileRequest& file = *request.mutable_file();
  // An image's working folder is often root's, and the files must get into it all the same.
  file.set_privileged(!path.starts_with('/'));
  file.mutable_staging()->set_process(process_);
  file.mutable_staging()->set_script(path == script_ && !path.starts_with('/'));
  return request;
}

Task<> StagedFiles::Write(const JobSpec& spec, bool with_files) {
  std::deque<std::unique_ptr<MessageStream>> unanswered;
  const auto await_all_but = [&](size_t count) -> Task<> {
    for (; unanswered.size() > count; unanswered.pop_front())
      co_await NextEvent(*unanswered.front());
  };
  const auto write = [&](const std::string& path, std::string_view contents,
                         bool executable) -> Task<> {
    written_ = true;
    guest::Request request = RequestFor(guest::FileRequest::WRITE, path);
    if (executable) request.mutable_file()->set_mode(0755);
    MessageStream& agent = *unanswered.emplace_back(co_await machine_.Open(request));
    // If sending fails, the agent's answer says why.
    if (!co_await Failure(SendFilePieces(agent, contents))) co_await Failure(SendStart(agent));
    co_await await_all_but(kFilesAtOnce);
  };
  for (const File& file : spec.files()) {
    if (with_files) co_await write(file.path(), ContentsOf(file), file.executable());
  }
  if (!script_.empty()) co_await write(script_, ScriptText(spec), false);
  co_await await_all_but(0);
}

Task<> StagedFiles::Withdraw() {
  if (!written_) co_return;
  // To an agent that knows nothing of staging, a STAT does no harm.
  const auto kind = script_.empty() ? guest::FileRequest::STAT : guest::FileRequest::REMOVE;
  (co_await machine_.Open(RequestFor(kind, script_)))->stream().CloseWrite();
}

Task<std::vector<FolderEntry>> ListGuestFolder(Machine& machine, const Path& folder,
                                               size_t& allowance) {
  const auto agent = co_await machine.Open(GuestFileRequest(guest::FileRequest::LIST, folder));
  std::vector<FolderEntry> entries;
  while (const auto event = co_await NextIfReadable(*agent)) {
    for (const FileInfo& info : event->entries().entries()) {
      const std::string name = Path(info.path()).filename();
      const size_t size = sizeof(FolderEntry) + folder.native().size() + name.size();
      if (size > allowance) Fail(Code::kTooLarge, "there are too many files to look through");
      allowance -= size;
      const bool linked = info.type() == FileInfo::SYMLINK;
      const FileInfo::Type type = linked ? info.resolved().type() : info.type();
      if (type == FileInfo::FILE) entries.push_back({name, FolderEntry::kFile});
      if (type == FileInfo::DIRECTORY)
        entries.push_back({name, linked ? FolderEntry::kLinkToFolder : FolderEntry::kFolder});
    }
  }
  co_return entries;
}

Task<> FetchFiles(Machine& machine, const JobSpec& spec, ProgramOutput& output) {
  size_t allowance = 16_MiB;
  const std::set<Path> paths = co_await MatchFiles(
      {spec.collect().begin(), spec.collect().end()},
      [&](const Path& folder) { return ListGuestFolder(machine, folder, allowance); });
  std::deque<std::unique_ptr<MessageStream>> asked;
  auto unasked = paths.begin();
  for (const Path& path : paths) {
    for (; unasked != paths.end() && asked.size() < kFilesAtOnce; ++unasked)
      asked.push_back(co_await machine.Open(GuestFileRequest(guest::FileRequest::READ, *unasked)));
    if (!co_await ReceiveFile(*asked.front(), path, output)) co_return;
    asked.pop_front();
  }
}

}  // namespace bulkhead
