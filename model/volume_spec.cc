#include "model/volume_spec.h"

#include <climits>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "model/names.h"

namespace bulkhead {
namespace {

bool IsAtOrBelow(const std::string& path, const std::string& folder) {
  return (path + '/').starts_with(folder + '/');
}

bool IsReserved(const std::string& path) {
  static const std::set<std::string> kOfTheSystem = {
      "/", "/bin", "/etc", "/lib", "/lib64", "/run", "/sbin", "/usr", "/usr/bin", "/usr/lib"};
  return kOfTheSystem.contains(path) || IsAtOrBelow(path, "/dev") || IsAtOrBelow(path, "/proc") ||
         IsAtOrBelow(path, "/sys");
}

}  // namespace

void CheckMounts(VolumeMounts& mounts) {
  if (std::cmp_greater(mounts.size(), kVolumeDrives))
    Fail(Code::kInvalidArgument, R"("volumes" lists at most {})", kVolumeDrives);
  for (auto mount = mounts.begin(); mount != mounts.end(); ++mount) {
    std::ignore = VolumeName(mount->name());
    if (!mount->path().starts_with('/')) {
      Fail(Code::kInvalidArgument, "the volume {} needs an absolute path, not {}", mount->name(),
           Quote(mount->path()));
    }
    mount->set_path('/' + PathInVolume(mount->path()));
    if (IsReserved(mount->path())) {
      Fail(Code::kInvalidArgument, "the machine needs {} for itself; mount the volume {} elsewhere",
           Quote(mount->path()), mount->name());
    }
    for (auto other = mounts.begin(); other != mount; ++other) {
      if (IsAtOrBelow(mount->path(), other->path()) || IsAtOrBelow(other->path(), mount->path())) {
        Fail(Code::kInvalidArgument, "the volumes at {} and {} overlap", Quote(other->path()),
             Quote(mount->path()));
      }
    }
  }
}

std::string PathInVolume(std::string_view path) {
  const auto refuse = [&](std::string_view why) {
    Fail(Code::kInvalidArgument, "the path {} {}", Quote(path), why);
  };
  if (path.size() >= PATH_MAX) refuse("is over 4,095 bytes long");
  if (path.find('\0') != path.npos) refuse("has a NUL character");
  std::vector<std::string_view> names = Split(path, '/');
  std::erase_if(names, [](std::string_view name) { return name.empty() || name == "."; });
  for (const std::string_view name : names) {
    if (name == "..") refuse(R"(has "..", which is not allowed for a volume)");
    if (name.size() > NAME_MAX) refuse("has a name of over 255 bytes");
  }
  return Join(names, "/");
}

std::string_view CheckedLinkTarget(std::string_view target) {
  if (target.empty() || target.size() >= PATH_MAX || target.find('\0') != target.npos)
    Fail(Code::kInvalidArgument, "a link's target has from 1 to 4,095 bytes, and no NUL");
  return target;
}

bool NoteSaves(Sandbox& sandbox, const VolumeSaves& saves) {
  bool news = false;
  for (int i = 0; i < saves.size(); ++i) {
    const bool first = i == sandbox.volume_saves_size();
    VolumeSave& last = first ? *sandbox.add_volume_saves() : *sandbox.mutable_volume_saves(i);
    if (!first && saves[i].version() == 0 && saves[i].error() == last.error()) continue;
    last = saves[i];
    // A sandbox's record stays small. The volume's history has more of them.
    while (last.conflicts_size() > 10) last.mutable_conflicts()->RemoveLast();
    news = true;
  }
  return news;
}

bool HasUnsavedWrites(const Sandbox& sandbox) {
  return std::ranges::any_of(sandbox.volume_saves(),
                             [](const VolumeSave& save) { return !save.error().empty(); });
}

void RequireSavedWrites(const Sandbox& sandbox, std::string_view way_out) {
  for (const VolumeSave& save : sandbox.volume_saves()) {
    if (save.error().empty()) continue;
    Fail(Code::kConflict,
         "sandbox {} has writes that are not saved to the volume {}, because {}. Save them{}{}",
         sandbox.id(), save.name(), save.error(), way_out.empty() ? "" : ", ", way_out);
  }
}

}  // namespace bulkhead
