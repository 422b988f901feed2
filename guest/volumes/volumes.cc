#include "guest/volumes/volumes.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "base/text/text.h"
#include "guest/layers/root.h"
#include "guest/platform/platform.h"
#include "guest/processes/user.h"
#include "model/volume_spec.h"

namespace bulkhead::guest {
namespace {

// An overlay's top has those of the upper folder.
void CopyOwnerModeAndTime(const Path& from, const Path& to) {
  struct stat status{};
  Checked(stat(from.c_str(), &status), "read a volume");
  const std::array times = {status.st_mtim, status.st_mtim};
  Checked(chown(to.c_str(), status.st_uid, status.st_gid), "set up a volume");
  Checked(chmod(to.c_str(), status.st_mode & 07777), "set up a volume");
  Checked(utimensat(AT_FDCWD, to.c_str(), times.data(), 0), "set up a volume");
}

}  // namespace

void Volumes::Rehearse(Parked& parked) {
  if (!platform().can_rehearse_volumes()) return;
  const Path own = Path(kScratchFolder) / "volumes/0";
  const Path target = Path("/tmp") / ".volume";
  for (const bool read_only : {true, false}) {
    MountVolumes request;
    MountVolumes::Drive& drive = *request.add_drives();
    drive.set_label(std::string(1, '\0'));  // All are blank as yet.
    drive.mutable_mount()->set_path(target);
    drive.mutable_mount()->set_read_only(read_only);
    Volumes().MountAll(request, parked);
    if (!read_only) {
      MakeFolder(target / "folder");
      WriteFile(target / "folder/file", "text");
      ScanVolume({Path(kVolumeDrivesFolder) / "0" / kVolumeFiles, own / "upper", own / "merged"});
      Checked(umount((own / "merged").c_str()), "unmount a volume");
    }
    for (const Path& folder : {target, Path(kVolumeDrivesFolder) / "0"})
      Checked(umount(folder.c_str()), "unmount a volume");
    RemoveTree(target);
  }
  RemoveTree(own.parent_path());
}

void Volumes::MountAll(const MountVolumes& request, Parked& parked) {
  std::vector<std::string> labels;
  for (const MountVolumes::Drive& drive : request.drives()) labels.push_back(drive.label());
  platform().RevealVolumes(labels);
  RemoveTree(Path(kScratchFolder) / "volumes");  // Of an earlier boot.

  for (uint32_t number = 0; const MountVolumes::Drive& drive : request.drives()) {
    const Path target = drive.mount().path();
    // They may have found files there that are now hidden.
    if (Exists(target) || IsAmongPackages(target)) parked.Dismiss();
    if (Exists(target) && !std::filesystem::is_directory(target))
      Fail(Code::kInvalidArgument, "{} is a file, so no volume can be mounted there",
           Quote(target.native()));
    MakeFolderFor(defaults().user.account, target);
    const Path files = Path(kVolumeDrivesFolder) / std::to_string(number) / kVolumeFiles;
    drive.mount().read_only() ? Mount(files, target, nullptr, MS_BIND)
                              : MountWritable(number, files, target);
    ++number;
  }
}

void Volumes::MountWritable(uint32_t drive, const Path& files, const Path& target) {
  const Path own = Path(kScratchFolder) / "volumes" / std::to_string(drive);
  // It is saved through a mount of its own, whatever programs unmount, or mount in it.
  const VolumeFolders folders{files, own / "upper", own / "merged"};
  MakeFolder(own / "work");
  MakeFolder(folders.upper);
  CopyOwnerModeAndTime(folders.lower, folders.upper);
  const std::string options =
      Format("lowerdir={},upperdir={},workdir={}/work{}", folders.lower.native(),
             folders.upper.native(), own.native(), platform().overlay_options());
  Mount("overlay", folders.merged, "overlay", MS_NOATIME, options.c_str());
  Mount(folders.merged, target, nullptr, MS_BIND);
  savers_.try_emplace(drive, folders);
}

Task<> Volumes::Save(const SaveVolume& request, MessageStream& host) {
  const auto saver = savers_.find(request.drive());
  if (saver == savers_.end()) Fail(Code::kNotFound, "the volume is not mounted");
  return saver->second.Save(request, host);
}

}  // namespace bulkhead::guest
