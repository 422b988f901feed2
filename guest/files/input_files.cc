#include "guest/files/input_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

// Or a pipe of that name would hold up the agent.
constexpr int kOverwrite = O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY;

}  // namespace

InputFiles::InputFiles(Run& run, std::unique_ptr<BlankScript> blank) : run_(run) {
  if (run.script().empty()) return;
  if (blank && run.script() == kPythonScript) file_ = blank->Take();
  const std::string name = file_ ? blank->name() : FreeScriptName(run.script());
  if (!file_) file_ = CreateAsRoot(name, 0644);
  const auto word = std::ranges::find(*run.mutable_argv(), run.script());
  if (word != run.mutable_argv()->end()) *word = name;
  run.set_script(name);
}

void InputFiles::Take(const FilePiece& piece) {
  if (!piece.path().empty()) {
    const bool is_script = paths_.empty() && !run_.script().empty();
    paths_.push_back(defaults().folder / (is_script ? run_.script() : piece.path()));
    if (!is_script) file_ = Create(piece.path(), piece.executable());
    struct stat status{};
    Checked(fstat(file_.get(), &status), "write an input file");
    if (S_ISREG(status.st_mode) && !written_.emplace(status.st_dev, status.st_ino).second) {
      Fail(Code::kInvalidArgument, R"(the file {} is given twice, or is where "code" goes)",
           Quote(piece.path()));
    }
    if (piece.executable() && !(status.st_mode & S_IXUSR))
      fchmod(file_.get(), status.st_mode | (status.st_mode & 0444) >> 2);
  }
  WriteAll(file_.get(), piece.data());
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
  const bool keeps_owner = run_.lasting() && Exists(path);
  Fd file = OpenFile(path, kOverwrite, mode);
  if (!keeps_owner) std::ignore = fchown(file.get(), owner.uid, owner.gid);
  return file;
}

}  // namespace bulkhead::guest
