#include "cli/commands/volume_options.h"

#include "base/error.h"
#include "base/text/text.h"
#include "cli/arguments.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {

VolumeMount ParseVolumeName(std::string_view text) {
  const auto [name, version] = Cut(text, '@');
  VolumeMount mount;
  mount.set_name(TextArgument(name));
  mount.set_version(ParseNumber<uint32_t>(version).value_or(0));
  if (name != text && mount.version() == 0)
    Fail(Code::kInvalidArgument, "a version is a number from 1, as in data@3, not {}",
         Quote(version));
  return mount;
}

void VolumeOptions::AddTo(Subcommand& command) {
  command.Option("-v,--volume", mounts, "NAME:PATH[:ro]",
                 "Mount a volume, or with NAME@N one of its versions");
}

VolumeMounts VolumeOptions::Parse() const {
  VolumeMounts parsed;
  for (const std::string& text : mounts) {
    auto [name, path] = Cut(text, ':');
    if (name.empty() || name.find('/') != name.npos || !path.starts_with('/'))
      Fail(Code::kInvalidArgument,
           "--volume takes a volume's name and a path, as in data:/data or data:/data:ro, not {}",
           Quote(text));
    VolumeMount& mount = *parsed.Add() = ParseVolumeName(name);
    mount.set_read_only(path.ends_with(":ro"));
    if (path.ends_with(":ro") || path.ends_with(":rw")) path.remove_suffix(3);
    if (path.find(':') != path.npos)
      Fail(Code::kInvalidArgument, "--volume ends with :ro or :rw, if anything, unlike {}",
           Quote(text));
    mount.set_path(TextArgument(path));
  }
  return parsed;
}

void ExplainSaves(const VolumeSaves& saves) {
  for (const VolumeSave& save : saves) {
    for (const std::string& path : save.conflicts())
      Complain(Format("another writer's change to the volume {} is kept at {}", save.name(),
                      Quote(path)));
  }
}

}  // namespace bulkhead
