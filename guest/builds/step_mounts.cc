#include "guest/builds/step_mounts.h"

#include <sys/mount.h>

#include "base/error.h"
#include "base/text/text.h"
#include "guest/layers/root.h"
#include "guest/processes/all_processes.h"

namespace bulkhead::guest {

Task<> StepMounts::Replace(const Mounts& wanted) {
  if (!mounted_.empty()) co_await EndAllProcesses();
  for (; !mounted_.empty(); mounted_.pop_back()) {
    umount2(mounted_.back().target().c_str(), MNT_DETACH);
    if (const std::string& source = mounted_.back().source();
        !source.empty() && !mounted_.back().kept())
      RemoveTree(Path(kScratchFolder) / source);
  }
  for (; !made_.empty(); made_.pop_back()) remove(made_.back().c_str());  // Unless it was filled.
  for (const Mounts::Mount& each : wanted.mounts()) Add(each);
}

void StepMounts::Add(const Mounts::Mount& wanted) {
  const char* const target = wanted.target().c_str();
  const std::string action = "mount on " + Quote(target);
  if (wanted.source().empty()) {
    MakeTarget(target, /*is_folder=*/true);
    const std::string options = wanted.size().empty() ? "" : "size=" + wanted.size();
    Checked(mount("tmpfs", target, "tmpfs", MS_NOSUID | MS_NODEV, options.c_str()), action);
  } else {
    const Path source = Path(kScratchFolder) / wanted.source();
    MakeTarget(target, std::filesystem::is_directory(source));
    Checked(mount(source.c_str(), target, nullptr, MS_BIND, nullptr), action);
  }
  mounted_.push_back(wanted);
  if (wanted.read_only())
    Checked(mount(nullptr, target, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr), action);
}

void StepMounts::MakeTarget(const Path& target, bool is_folder) {
  if (Exists(target)) return;
  MakeTarget(target.parent_path(), /*is_folder=*/true);
  is_folder ? MakeFolder(target, 0755) : WriteFile(target, "");
  made_.push_back(target);
}

}  // namespace bulkhead::guest
