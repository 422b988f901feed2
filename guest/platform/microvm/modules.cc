#include "guest/platform/microvm/modules.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <cstdio>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "guest/layers/root.h"

namespace bulkhead::guest {
namespace {

constexpr const char* kOfferedModules = "/dev/.modules";

void LoadModule(const Path& file) {
  // One that needs a feature this CPU lacks has a generic twin.
  if (syscall(SYS_finit_module, OpenFile(file, O_RDONLY).get(), "", 0) < 0 && errno != ENODEV &&
      errno != EEXIST)
    FailWithErrno("load " + file.native());
}

// Each line of the index has a name or an alias, and then the files to load for it.
void LoadModulesNamed(std::string_view name) {
  const std::string index = ReadFile(Path(kOfferedModules) / "index");
  const std::string wanted = ReplaceAll(name, "-", "_");
  bool found = false;
  for (const std::string_view line : Split(Trim(index), '\n')) {
    const auto [pattern, files] = Cut(line, ' ');
    if (fnmatch(ReplaceAll(pattern, "-", "_").c_str(), wanted.c_str(), 0) != 0) continue;
    for (const std::string_view file : Split(files, ' ')) LoadModule(Path(kOfferedModules) / file);
    found = true;
  }
  if (!found) Fail(Code::kNotFound, "this machine has no module {}", Quote(name));
}

void MakeDevice(const Path& path, mode_t mode, dev_t device) {
  if (mknod(path.c_str(), mode, device) != 0 && errno != EEXIST)
    FailWithErrno("make " + path.native());
  Checked(chmod(path.c_str(), mode & 0777), "make " + path.native());
}

}  // namespace

void LoadBootModules() {
  const std::set<Path> in_order(std::filesystem::directory_iterator("/modules"), {});
  std::ranges::for_each(in_order, LoadModule);
  RemoveTree("/modules");  // The initramfs is memory.
}

void OfferModules() {
  const Path in_root = std::string("/new") + kOfferedModules;
  Mount("/more-modules", in_root, nullptr, MS_BIND);
  std::filesystem::create_symlink("/proc/1/exe", in_root / "modprobe");
  WriteFile("/new/proc/sys/kernel/modprobe", Format("{}/modprobe", kOfferedModules));

  // Opening one of these is what loads its module.
  MakeFolder("/dev/net", 0755);
  MakeDevice("/dev/fuse", S_IFCHR | 0666, makedev(10, 229));
  MakeDevice("/dev/net/tun", S_IFCHR | 0666, makedev(10, 200));
  MakeDevice("/dev/loop-control", S_IFCHR | 0600, makedev(10, 237));
  for (unsigned number = 0; number < 8; ++number)
    MakeDevice(Format("/dev/loop{}", number), S_IFBLK | 0600, makedev(7, number));
}

int Modprobe(std::span<char*> arguments) {
  int code = 0;
  for (const std::string_view name : arguments) {
    try {
      if (!name.starts_with('-')) LoadModulesNamed(name);
    } catch (const Error& error) {
      std::fprintf(stderr, "modprobe: %s\n", error.what());
      code = 1;
    }
  }
  return code;
}

}  // namespace bulkhead::guest
