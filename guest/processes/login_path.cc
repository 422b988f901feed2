#include "guest/processes/login_path.h"

#include <algorithm>

#include "base/io/files.h"

namespace bulkhead::guest {
namespace {

// The first, so that the others add to what it sets.
constexpr const char* kLoginScript = "/etc/profile.d/00-bulkhead-path.sh";

bool IsLoginShell(const std::vector<std::string>& argv) {
  if (argv.empty() || !argv[0].ends_with("sh")) return false;
  for (auto word = argv.begin() + 1; word != argv.end() && word->starts_with('-'); ++word) {
    if (word->starts_with("--") ? *word == "--login" : word->find('l') != word->npos) return true;
  }
  return false;
}

}  // namespace

void LetLoginsKeepPath() {
  if (!Exists(Path(kLoginScript).parent_path()) || !Exists("/etc/profile") ||
      ReadFile("/etc/profile").find("PATH=") == std::string::npos)
    return;
  WriteFile(kLoginScript, "PATH=${BULKHEAD_LOGIN_PATH:-$PATH}\nunset BULKHEAD_LOGIN_PATH\n", 0644);
}

void KeepPathOf(Command& command) {
  if (IsLoginShell(command.argv) && Exists(kLoginScript))
    command.environment["BULKHEAD_LOGIN_PATH"] = command.environment["PATH"];
}

}  // namespace bulkhead::guest
