#include "guest/boot.h"

#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <set>

#include "base/error.h"
#include "base/io/files.h"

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

// The order in which the kernel names disks differs among VMMs.
Path FindDisk(bool read_only) {
  for (const auto& disk : std::filesystem::directory_iterator("/sys/block")) {
    const Path name = disk.path().filename();
    if (name.native().starts_with("vd") &&
        ReadFile(disk / Path("ro")).starts_with('1') == read_only) {
      return "/dev" / name;
    }
  }
  Fail(Code::kNotFound, "the VM has no {} disk", read_only ? "read-only" : "writable");
}

Layers EnterRoot() {
  Mount(FindDisk(true), "/image", "erofs", MS_RDONLY);
  Mount(FindDisk(false), "/disk", "ext4", MS_NOATIME, "noinit_itable");
  MakeFolder("/disk/upper", 0755);
  MakeFolder("/disk/work");
  Mount("overlay", "/new", "overlay", MS_NOATIME,
        "lowerdir=/image,upperdir=/disk/upper,workdir=/disk/work,redirect_dir=on");
  Mount("/dev", "/new/dev", nullptr, MS_MOVE);
  Mount("/sys", "/new/sys", nullptr, MS_MOVE);
  Layers layers{OpenFile("/image", O_PATH), OpenFile("/disk/upper", O_PATH)};
  RemoveTree("/modules");  // The initramfs is memory.
  Checked(chdir("/new"), "enter the root");
  Mount(".", "/", nullptr, MS_MOVE);
  Checked(chroot("."), "enter the root");
  return layers;
}

void MountTheUsual() {
  Mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  Mount("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755");
  Mount("cgroup2", "/sys/fs/cgroup", "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC);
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

void Seal(const Layers& layers) {
  kill(-1, SIGKILL);
  sync();
  const Fd disk = OpenFile(Format("/proc/self/fd/{}", layers.own.get()), O_RDONLY);
  Checked(ioctl(disk.get(), _IOWR('X', 119, int) /* FIFREEZE */, 0), "freeze the disk");
}

}  // namespace bulkhead::guest
