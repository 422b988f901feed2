// On whose behalf a request uses files.
#pragma once

#include "base/error.h"
#include "base/text/text.h"
#include "guest/processes/user.h"
#include "schemas/workspace.pb.h"

namespace bulkhead::guest {

// As FindUser, but a name that the image lacks is kUnauthenticated, to tell it from a bad path.
User RequestedUser(std::string_view name);

class Actor {
 public:
  // A privileged one has root's rights, but what it makes is still the user's.
  Actor(std::string_view user, bool privileged)
      : user_(RequestedUser(user)), privileged_(privileged) {}

  // Absolute, and without "." or "..". As for the kernel, ".." after a link leads up from the
  // link's end, and a slash at the end asks for a folder.
  Path Resolve(std::string_view path) const;
  bool MayChangeModeOf(uid_t owner) const {
    return privileged_ || user_.account.uid == 0 || user_.account.uid == owner;
  }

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
  std::optional<FileInfo> InspectIfThere(const Path& path);

 private:
  static void RegainRights();

  User user_;
  bool privileged_;
  // Read when they are first needed.
  std::optional<Names> users_;
  std::optional<Names> groups_;
};

}  // namespace bulkhead::guest
