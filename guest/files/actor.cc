#include "guest/files/actor.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text/utf8.h"
#include "guest/files/metadata.h"

namespace bulkhead::guest {
namespace {

FileInfo::Type TypeOf(mode_t mode) {
  return S_ISREG(mode)   ? FileInfo::FILE
         : S_ISDIR(mode) ? FileInfo::DIRECTORY
         : S_ISLNK(mode) ? FileInfo::SYMLINK
                         : FileInfo::OTHER;
}

void FollowLink(const Path& path, FileInfo& info) {
  std::error_code broken;
  info.set_target(ToValidUtf8(std::filesystem::read_symlink(path, broken).native()));
  const Path end = std::filesystem::canonical(path, broken);
  struct stat status{};
  if (broken || stat(end.c_str(), &status) != 0) return;
  info.mutable_resolved()->set_path(ToValidUtf8(end.native()));
  info.mutable_resolved()->set_type(TypeOf(status.st_mode));
  info.mutable_resolved()->set_mode(status.st_mode & 07777);
}

}  // namespace

User RequestedUser(std::string_view name) {
  try {
    return FindUser(name);
  } catch (const Error& error) {
    throw Error(Code::kUnauthenticated, error.what());
  }
}

Path Actor::Resolve(std::string_view path) const {
  Path resolved;
  for (const Path& part : AbsolutePath(path, user_)) {
    resolved /= part == "." ? "" : part;
    if (part == "..") resolved = Do(resolved, [&] { return std::filesystem::canonical(resolved); });
  }
  return resolved;
}

// Taking a user's id drops the capabilities that override the permissions of files.
void Actor::RegainRights() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  Checked(syscall(SYS_capget, &header, sets.data()), "read our capabilities");
  for (auto& set : sets) set.effective = set.permitted;
  Checked(syscall(SYS_capset, &header, sets.data()), "take root's rights");
}

FileInfo Actor::Inspect(const Path& path) {
  if (!users_) users_ = UserNames();
  if (!groups_) groups_ = GroupNames();
  const auto name_of = [](const Names& names, uint32_t id) {
    return names.contains(id) ? names.at(id) : std::to_string(id);
  };
  return Do(path, [&] {
    struct stat status{};
    const std::string action = "find " + Quote(path.native());
    Checked(lstat(path.c_str(), &status), action);
    FileInfo info;
    info.set_path(ToValidUtf8(WithoutLastSlash(path).native()));
    info.set_type(TypeOf(status.st_mode));
    info.set_size(static_cast<double>(status.st_size));
    info.set_mode(status.st_mode & 07777);
    info.set_owner(name_of(*users_, status.st_uid));
    info.set_group(name_of(*groups_, status.st_gid));
    info.mutable_modified_at()->set_seconds(
        std::clamp<time_t>(status.st_mtim.tv_sec, 0, 253'402'300'799));
    info.mutable_modified_at()->set_nanos(
        static_cast<int32_t>(status.st_mtim.tv_nsec / 1000 * 1000));
    if (S_ISLNK(status.st_mode)) FollowLink(path, info);
    *info.mutable_metadata() = ReadMetadata(path);
    return info;
  });
}

std::optional<FileInfo> Actor::InspectIfThere(const Path& path) {
  try {
    return Inspect(path);
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
    return std::nullopt;
  }
}

}  // namespace bulkhead::guest
