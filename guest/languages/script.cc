#include "guest/languages/script.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text/format.h"
#include "guest/files/draft.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {

std::string FreeScriptName(std::string_view wanted) {
  struct stat status{};
  const bool taken = lstat((defaults().folder / wanted).c_str(), &status) == 0;
  return Format("{}{}", taken ? kDraftPrefix : "", wanted);
}

BlankScript::BlankScript() {
  const FilesAsUser as_user(FindUser().account);
  file_ =
      Fd(open((defaults().folder / name_).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
}

BlankScript::~BlankScript() {
  if (file_) unlink((defaults().folder / name_).c_str());
}

}  // namespace bulkhead::guest
