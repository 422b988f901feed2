// The image's users and groups, as /etc/passwd and /etc/group have them at this moment. A static
// program cannot load the modules that the C library would ask.
#pragma once

#include "base/io/process.h"

namespace bulkhead::guest {

struct User {
  std::string name;
  Account account;
  Path home;
  std::string shell;
};

// `name` is as a Dockerfile's USER: a name or a number, with all of that user's groups unless it
// goes on with ":group". Throws kInvalidArgument if the image has no such user.
User LookUpUser(std::string_view name);

using Names = std::map<uint32_t, std::string>;
Names UserNames();
Names GroupNames();

}  // namespace bulkhead::guest
