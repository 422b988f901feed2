#include "guest/files/input_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text/text.h"
#include "guest/processes/standstill.h"

namespace bulkhead::guest {
namespace {

// Or a pipe of that name would hold up the agent.
constexpr int kOverwrite = O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY;

}  // namespace

Task<> InputFiles::ReceiveBundle(Spawn& spawn, std::unique_ptr<BlankScript> blank,
                                 MessageStream& host) {
  Fd file;
  std::string script = spawn.foreground().bundle().script();
  if (!script.empty()) {
    auto& words = *spawn.mutable_spec()->mutable_command();
    const auto word = std::ranges::find(words, script);
    if (blank && script == kPythonScript) file = blank->Take();
    script = file ? blank->name() : FreeScriptName(script);
    if (!file) file = CreateAsRoot(script, 0644);
    if (word != words.end()) *word = script;
  }
  blank.reset();

  for (Input input; (input = co_await host.Expect<Input>()).has_file();) {
    const FilePiece& piece = input.file();
    if (!piece.path().empty()) {
      const bool is_script = paths_.empty() && !script.empty();
      if (!is_script) file = Create(piece.path(), piece.executable());
      Note(is_script ? script : piece.path(), file, piece.executable());
    }
    WriteAll(file.get(), piece.data());
  }
}

Task<> InputFiles::ReceiveStaged(const FileRequest& request, const Fd& disk, MessageStream& host) {
  keeps_owners_ = true;
  const bool is_script = request.staging().script();
  const bool executable = request.mode() & S_IXUSR;
  const Fd file =
      is_script ? CreateAsRoot(request.path(), 0644) : Create(request.path(), executable);
  if (is_script) script_.emplace(defaults().folder / request.path(), Duplicate(file), disk);
  Note(request.path(), file, executable);
  for (Input input; (input = co_await host.Expect<Input>()).has_file();) {
    co_await Standstill::AwaitNone();
    WriteAll(file.get(), input.file().data());
  }
}

void InputFiles::Note(const Path& path, const Fd& file, bool executable) {
  paths_.push_back(defaults().folder / path);
  struct stat status{};
  Checked(fstat(file.get(), &status), "write an input file");
  if (S_ISREG(status.st_mode) && !written_.emplace(status.st_dev, status.st_ino).second) {
    Fail(Code::kInvalidArgument, R"(the file {} is given twice, or is where "code" goes)",
         Quote(path.native()));
  }
  if (executable && !(status.st_mode & S_IXUSR))
    fchmod(file.get(), status.st_mode | (status.st_mode & 0444) >> 2);
}

Fd InputFiles::Create(const Path& path, bool executable) {
  const mode_t mode = executable ? 0777 : 0666;
  if (!account_) account_ = FindUser().account;
  try {
    const FilesAsUser as_user(*account_);
    const Path whole = defaults().folder / path;
    MakeFolder(whole.parent_path(), 0777);
    return OpenFile(whole, kOverwrite, mode);
  } catch (const Error& error) {
    if (error.code() != Code::kPermissionDenied || path.is_absolute()) throw;
  }
  return CreateAsRoot(path, mode);
}

// An image's working folder is often root's, and a job's files must get into it all the same.
Fd InputFiles::CreateAsRoot(const Path& relative, mode_t mode) const {
  const Account& owner = account_ ? *account_ : defaults().user.account;
  Path path = defaults().folder;
  for (const Path& part : relative.parent_path()) {
    path /= part;
    if (mkdir(path.c_str(), 0777) == 0) std::ignore = chown(path.c_str(), owner.uid, owner.gid);
  }
  path /= relative.filename();
  const bool keeps_owner = keeps_owners_ && Exists(path);
  Fd file = OpenFile(path, kOverwrite, mode);
  if (!keeps_owner) std::ignore = fchown(file.get(), owner.uid, owner.gid);
  return file;
}

}  // namespace bulkhead::guest
