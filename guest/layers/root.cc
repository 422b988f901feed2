#include "guest/layers/root.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/xattr.h>

#include <deque>

#include "base/error.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "guest/files/copy_tree.h"
#include "guest/processes/login_path.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {
namespace {

// That brings each file to the machine's own disk, so the top layer's list is always the whole.
void SetAttributes(const Path& layer) {
  if (!Exists(layer / kLayerAttributes)) return;
  const auto list = FromBinary<Attributes>(ReadFile(layer / kLayerAttributes));
  // Not every kernel has every kind.
  for (const auto& each : list.attributes()) {
    lsetxattr(("/merged" / Path(each.path())).c_str(), each.name().c_str(), each.value().data(),
              each.value().size(), 0);
  }
}

}  // namespace

Layers AssembleRoot(const RootParts& parts) {
  Layers layers;
  std::deque<std::string> top_first;
  for (const Path& image : parts.images) {
    top_first.push_front(Exists(image / kLayerFiles) ? image / kLayerFiles : image);
    layers.images.push_back(OpenFile(top_first.front(), O_PATH));
  }
  const bool is_new = !Exists("/disk/upper");
  MakeFolder("/disk/upper", 0755);
  MakeFolder("/disk/work");
  if (!parts.seed.empty()) CopyTree(parts.seed / kLayerFiles, "/disk/upper");
  layers.own = OpenFile("/disk/upper", O_PATH);

  const std::string options = Format("lowerdir={},upperdir=/disk/upper,workdir=/disk/work{}",
                                     Join(top_first, ":"), parts.overlay_options);
  Mount("overlay", "/new", "overlay", MS_NOATIME, options.c_str());
  Mount("/new", "/merged", nullptr, MS_BIND);
  layers.merged = OpenFile("/merged", O_PATH);
  if (is_new) SetAttributes(parts.seed.empty() ? parts.images.back() : parts.seed);

  Mount("/dev", "/new/dev", nullptr, MS_BIND | MS_REC);
  Mount("/sys", "/new/sys", nullptr, MS_BIND);
  Mount("proc", "/new/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  Mount("tmpfs", "/new/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755");
  CopyTree("/merged/run", "/new/run");
  Mount("tmpfs", "/new/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV);
  MakeFolder("/disk/scratch");
  Mount("/disk/scratch", std::string("/new") + kScratchFolder, nullptr, MS_BIND);
  Checked(chdir("/new"), "enter the root");
  return layers;
}

void FurnishRoot(bool building) {
  const auto ensure = [](const Path& file, std::string_view wanted, std::string_view contents) {
    if (Exists(file) && ReadFile(file).find(wanted) != std::string::npos) return;
    MakeFolder(file.parent_path(), 0755);
    unlink(file.c_str());  // It may be a link to where a service would have put it.
    WriteFile(file, contents, 0644);
  };
  ensure("/etc/resolv.conf", "127.0.0.53", "nameserver 127.0.0.53\n");
  ensure("/etc/hosts", "sandbox", "127.0.0.1 localhost sandbox\n::1 localhost\n");
  if (mkdir("/tmp", 0) == 0) chmod("/tmp", 01777);
  if (building) {
    umount2("/run", MNT_DETACH);
  } else {
    LetLoginsKeepPath();
  }
}

bool IsInKernelFolder(const Path& path) {
  const Path inside = path.lexically_normal().relative_path();
  const Path top = inside.empty() ? inside : *inside.begin();
  return top == "dev" || top == "proc" || top == "sys";
}

void Mount(const Path& source, const Path& target, const char* type, unsigned long flags,
           const char* options) {
  MakeFolder(target, 0755);
  Checked(mount(source.c_str(), target.c_str(), type, flags, options), "mount " + target.native());
}

}  // namespace bulkhead::guest
