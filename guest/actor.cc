#include "guest/actor.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/utf8.h"

namespace bulkhead::guest {
namespace {

// From /etc/passwd or /etc/group.
std::map<uint32_t, std::string> NamesById(const Path& file) {
  std::map<uint32_t, std::string> names;
  const std::string text = Exists(file) ? ReadFile(file) : "";
  for (const std::string_view line : Split(text, '\n')) {
    const auto fields = Split(line, ':');
    if (const auto id = ParseNumber<uint32_t>(fields.size() >= 3 ? fields[2] : ""))
      names.emplace(*id, ToValidUtf8(fields[0]));
  }
  return names;
}

FileInfo::Type TypeOf(mode_t mode) {
  return S_ISREG(mode)   ? FileInfo::FILE
         : S_ISDIR(mode) ? FileInfo::DIRECTORY
         : S_ISLNK(mode) ? FileInfo::SYMLINK
                         : FileInfo::OTHER;
}

void ReadMetadata(const Path& path, FileInfo& info) {
  std::array<char, 4_KiB> buffer{};  // All that a file's attributes can take on our disk.
  const auto filled = [&](ssize_t size) { return std::string(buffer.data(), std::max(size, 0L)); };
  const std::string names = filled(listxattr(path.c_str(), buffer.data(), buffer.size()));
  for (const std::string_view name : Split(names, '\0')) {
    if (!name.starts_with(kMetadataPrefix)) continue;
    (*info.mutable_metadata())[ToValidUtf8(name.substr(kMetadataPrefix.size()))] = ToValidUtf8(
        filled(getxattr(path.c_str(), std::string(name).c_str(), buffer.data(), buffer.size())));
  }
}

void FollowLink(const Path& path, FileInfo& info) {
  info.set_target(ToValidUtf8(std::filesystem::read_symlink(path).native()));
  std::error_code broken;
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

// Taking a user's id for files drops the capabilities that override their permissions.
void Actor::RegainRights() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  Checked(syscall(SYS_capget, &header, sets.data()), "read our capabilities");
  for (auto& set : sets) set.effective = set.permitted;
  Checked(syscall(SYS_capset, &header, sets.data()), "take root's rights");
}

FileInfo Actor::Inspect(const Path& path) {
  if (!users_) users_ = NamesById("/etc/passwd");
  if (!groups_) groups_ = NamesById("/etc/group");
  const auto name_of = [](const Names& names, uint32_t id) {
    return names.contains(id) ? names.at(id) : std::to_string(id);
  };
  return Do(path, [&] {
    struct stat status{};
    const std::string action = "find " + Quote(path.native());
    Checked(lstat(path.c_str(), &status), action);
    FileInfo info;
    info.set_path(ToValidUtf8(path.native()));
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
    ReadMetadata(path, info);
    return info;
  });
}

}  // namespace bulkhead::guest
