// The account that code runs as, and the folder and variables that it starts with.
#pragma once

#include "base/io/fd_stream.h"
#include "base/io/process.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

struct User {
  std::string name;
  Account account;
  Path home;
  std::string shell;
};

// `name` is as a Dockerfile's USER: a name or a number, and perhaps ":group". The empty name is the
// template's user. Throws kInvalidArgument if the image has no such user.
User FindUser(std::string_view name);

// What programs start with, unless they ask otherwise. The template decides.
struct Defaults {
  User user;
  Path folder;
  Environment variables;
};
const Defaults& defaults();
void SetDefaults(const Settle& settle);

Environment UserEnvironment(const User& user = defaults().user);

// While it exists, files are opened and made with the user's rights. Do not wait in its scope.
class FilesAsUser {
 public:
  explicit FilesAsUser(const Account& account = defaults().user.account);
  FilesAsUser(const FilesAsUser&) = delete;
  ~FilesAsUser();
};

// From the working folder, unless it is absolute or begins with "~".
Path UserPath(std::string_view path, const User& user = defaults().user);

// A process and our ends of its three pipes. Its account and folder are the defaults unless given.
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
