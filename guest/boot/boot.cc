#include "guest/boot/boot.h"

#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <deque>
#include <set>

#include "base/error.h"
#include "base/io/disk_image.h"
#include "base/io/files.h"
#include "base/text/text.h"
#include "guest/processes/control_group.h"

namespace bulkhead::guest {
namespace {

void Mount(const Path& source, const Path& target, const char* type, unsigned long flags = 0,
           const char* options = nullptr) {
  MakeFolder(target, 0755);
  Checked(mount(source.c_str(), target.c_str(), type, flags, options), "mount " + target.native());
}

void LoadModules() {
  const std::set<Path> in_order(std::filesystem::directory_iterator("/modules"), {});
  for (const Path& module : in_order) {
    // One that needs a feature this CPU lacks has a generic twin.
    if (syscall(SYS_finit_module, OpenFile(module, O_RDONLY).get(), "", 0) < 0 && errno != ENODEV) {
      FailWithErrno("load " + module.native());
    }
  }
}

// By its fingerprint, since the order in which the kernel names disks differs among VMMs. The one
// that can be written has none.
Path FindDisk(std::string_view fingerprint) {
  for (const auto& disk : std::filesystem::directory_iterator("/sys/block")) {
    const Path device = "/dev" / disk.path().filename();
    if (!device.native().starts_with("/dev/vd")) continue;
    const bool read_only = ReadFile(disk / Path("ro")).starts_with('1');
    if (fingerprint == (read_only ? DiskFingerprint(device) : "")) return device;
  }
  Fail(Code::kNotFound, "the VM lacks a disk: {}", fingerprint.empty() ? "its own" : fingerprint);
}

// An image is EROFS, or else the disk of the VM that built it. Returns the folder of its files.
Path MountImage(const Path& device, const Path& target) {
  MakeFolder(target);
  if (mount(device.c_str(), target.c_str(), "erofs", MS_RDONLY | MS_SILENT, nullptr) == 0)
    return target;
  Mount(device, target, "ext4", MS_RDONLY);
  return target / "upper";
}

Layers EnterRoot() {
  Layers layers;
  std::deque<std::string> top_first;
  const std::string listed = ReadFile("/images");
  for (const std::string_view fingerprint : Split(listed, '\n')) {
    top_first.push_front(MountImage(FindDisk(fingerprint), Format("/image{}", top_first.size())));
    layers.images.push_back(OpenFile(top_first.front(), O_PATH));
  }
  const Path own_device = FindDisk("");
  layers.own_device = OpenFile(own_device, O_RDONLY);
  Mount(own_device, "/disk", "ext4", MS_NOATIME, "noinit_itable");
  MakeFolder("/disk/upper", 0755);
  MakeFolder("/disk/work");
  const std::string options = Format(
      "lowerdir={},upperdir=/disk/upper,workdir=/disk/work,redirect_dir=on", Join(top_first, ":"));
  Mount("overlay", "/new", "overlay", MS_NOATIME, options.c_str());
  Mount("/dev", "/new/dev", nullptr, MS_MOVE);
  Mount("/sys", "/new/sys", nullptr, MS_MOVE);
  layers.own = OpenFile("/disk/upper", O_PATH);
  RemoveTree("/modules");  // The initramfs is memory.
  Checked(chdir("/new"), "enter the root");
  Mount(".", "/", nullptr, MS_MOVE);
  Checked(chroot("."), "enter the root");
  return layers;
}

void MountTheUsual() {
  Mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  Mount("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755");
  MountControlGroups();
  Mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV);
  Mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=0620,ptmxmode=0666");
  std::filesystem::create_symlink("/proc/self/fd", "/dev/fd");
  std::filesystem::create_symlink("/proc/self/fd/0", "/dev/stdin");
  std::filesystem::create_symlink("/proc/self/fd/1", "/dev/stdout");
  std::filesystem::create_symlink("/proc/self/fd/2", "/dev/stderr");
}

void RaiseLoopback() {
  const Fd socket(Checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP;
  Checked(ioctl(socket.get(), SIOCSIFFLAGS, &request), "raise the loopback interface");
}

void SetLimits() {
  const rlimit processes{1024, 1024};  // So that a fork bomb leaves the agent room to answer.
  const rlimit files{8192, 65536};
  Checked(setrlimit(RLIMIT_NPROC, &processes), "limit processes");
  Checked(setrlimit(RLIMIT_NOFILE, &files), "limit open files");
  // By default it goes by memory, and one node_modules can have more folders.
  WriteFile("/proc/sys/fs/inotify/max_user_watches", "524288");
}

}  // namespace

Layers Boot() {
  umask(022);
  Mount("devtmpfs", "/dev", "devtmpfs", MS_NOSUID);
  Mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  LoadModules();
  Layers layers = EnterRoot();
  MountTheUsual();
  RaiseLoopback();
  WriteFile("/proc/sys/kernel/hostname", "sandbox");
  SetLimits();
  return layers;
}

void FurnishRoot() {
  const auto ensure = [](const Path& file, std::string_view wanted, std::string_view contents) {
    if (Exists(file) && ReadFile(file).find(wanted) != std::string::npos) return;
    MakeFolder(file.parent_path(), 0755);
    unlink(file.c_str());  // It may be a link to where a service would have put it.
    WriteFile(file, contents, 0644);
  };
  ensure("/etc/resolv.conf", "127.0.0.53", "nameserver 127.0.0.53\n");
  ensure("/etc/hosts", "sandbox", "127.0.0.1 localhost sandbox\n::1 localhost\n");
  if (mkdir("/tmp", 0) == 0) chmod("/tmp", 01777);
}

}  // namespace bulkhead::guest
