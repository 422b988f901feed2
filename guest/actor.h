// On whose behalf a request uses files.
#pragma once

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "guest/user.h"
#include "schemas/workspace.pb.h"

namespace bulkhead::guest {

// The extended attributes that are a file's metadata. E2B's programs know them by this name.
constexpr std::string_view kMetadataPrefix = "user.e2b.";

// As FindUser, but a name that the image lacks is kUnauthenticated, to tell it from a bad path.
User RequestedUser(std::string_view name);

class Actor {
 public:
  // A privileged one has root's rights, but what it makes is still the user's.
  Actor(std::string_view user, bool privileged)
      : user_(RequestedUser(user)), privileged_(privileged) {}

  Path Resolve(std::string_view path) const { return UserPath(path, user_); }

  // `action` must not wait. `path` is for the message if it fails.
  template <class Action>
  auto Do(const Path& path, Action action) const {
    const FilesAsUser as_user(user_.account);
    if (privileged_) RegainRights();
    try {
      return action();
    } catch (const std::filesystem::filesystem_error& error) {
      FailWithErrno("use " + Quote(path.native()), error.code().value());
    }
  }

  FileInfo Inspect(const Path& path);

 private:
  using Names = std::map<uint32_t, std::string>;

  static void RegainRights();

  User user_;
  bool privileged_;
  // Read when they are first needed.
  std::optional<Names> users_;
  std::optional<Names> groups_;
};

}  // namespace bulkhead::guest
