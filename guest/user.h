// The account that code runs as.
#pragma once

#include "base/io/fd_stream.h"
#include "base/io/process.h"

namespace bulkhead::guest {

constexpr Account kUser = {.uid = 1000, .gid = 1000};
constexpr const char* kHome = "/home/user";

Environment UserEnvironment();

// While it exists, files are opened and made with the user's rights. Do not wait in its scope.
class FilesAsUser {
 public:
  FilesAsUser();
  FilesAsUser(const FilesAsUser&) = delete;
  ~FilesAsUser();
};

// From the user's home, unless it is absolute.
Path UserPath(std::string_view path);

// A process of the user's, started in its home, and our ends of its three pipes.
struct UserProcess {
  static std::unique_ptr<UserProcess> Start(Command command);

  // Ends with the process, or just before it if it has sent notice of a successful exit.
  Task<ExitStatus> Wait();
  bool ended() const { return exit_noticed || process.exited(); }

  Process process;
  FdStream in;
  FdStream out;
  FdStream err;
  std::unique_ptr<FdStream> exit_notices;
  bool exit_noticed = false;
};

}  // namespace bulkhead::guest
