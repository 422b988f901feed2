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

// A process of the user's, started in its home, and our ends of its three pipes.
struct UserProcess {
  static std::unique_ptr<UserProcess> Start(Command command);

  Process process;
  FdStream in;
  FdStream out;
  FdStream err;
};

}  // namespace bulkhead::guest
