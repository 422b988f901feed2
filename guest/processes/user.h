// The account that code runs as, and the folder and variables that it starts with.
#pragma once

#include "base/io/fd_stream.h"
#include "guest/processes/accounts.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// As LookUpUser, and so as for a new login. The empty name is the template's user.
User FindUser(std::string_view name = {});

// What programs start with, unless they ask otherwise. The template decides.
struct Defaults {
  std::string login;
  User user;  // As that was when the template began.
  Path folder;
  Environment variables;
};
const Defaults& defaults();
void SetDefaults(const Settle& settle);
// With its parents, whatever that account's rights. Those that exist stay as they are.
void MakeFolderFor(const Account& owner, const Path& folder);

Environment UserEnvironment(const User& user = FindUser());

// While it exists, files are opened and made with the user's rights. Do not wait in its scope.
class FilesAsUser {
 public:
  explicit FilesAsUser(const Account& account);
  FilesAsUser(const FilesAsUser&) = delete;
  ~FilesAsUser();
};

// From the working folder, unless it is absolute or begins with "~".
Path AbsolutePath(std::string_view path, const User& user);
// The same for a folder to work in, with ".." taken as `cd` takes it.
Path UserPath(std::string_view path, const User& user = defaults().user);
Path WithoutLastSlash(const Path& path);
// Whether it is `top`, or below it.
bool IsWithin(const Path& path, const Path& top);

// The user's own, or opening /dev/stdout would be refused.
Pipe PipeOf(const Account& account);

}  // namespace bulkhead::guest
