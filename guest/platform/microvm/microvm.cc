#include <fcntl.h>
#include <linux/random.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include <ctime>
#include <deque>
#include <numeric>
#include <set>

#include "base/async/combinators.h"
#include "base/io/disk_image.h"
#include "base/text/text.h"
#include "guest/platform/microvm/capture.h"
#include "guest/platform/microvm/control_group.h"
#include "guest/platform/microvm/grow_disk.h"
#include "guest/platform/microvm/modules.h"
#include "guest/platform/microvm/port.h"
#include "guest/platform/platform.h"
#include "guest/processes/proc_file.h"
#include "model/volume_spec.h"

namespace bulkhead::guest {
namespace {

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

// The lowest first. The top one of a template of Bulkhead 0.1 is the disk of the VM that built it.
std::vector<Path> MountImages() {
  std::vector<Path> images;
  const std::string listed = ReadFile("/images");
  for (const std::string_view fingerprint : Split(listed, '\n')) {
    const Path device = FindDisk(fingerprint);
    Path& image = images.emplace_back(Format("/image{}", images.size()));
    MakeFolder(image);
    if (mount(device.c_str(), image.c_str(), "erofs", MS_RDONLY | MS_SILENT, nullptr) == 0)
      continue;
    Mount(device, image, "ext4", MS_RDONLY);
    image /= "upper";
  }
  return images;
}

// By its label. The search begins where the last one ended, since a VMM keeps them in order.
Path FindVolumeDrive(std::string_view label, std::deque<Path>& disks) {
  for (size_t left = disks.size(); left > 0; --left) {
    disks.push_back(disks.front());
    disks.pop_front();
    if (ReadAt(OpenFile(disks.back(), O_RDONLY).get(), 0, label.size()) == label)
      return disks.back();
  }
  Fail(Code::kNotFound, "the VM lacks the drive of a volume");
}

// Those that are as large as a volume's image, in the order of their names.
std::deque<Path> ListVolumeDrives() {
  std::set<Path> drives;
  for (const auto& disk : std::filesystem::directory_iterator("/sys/block")) {
    const auto sectors = ParseNumber<uint64_t>(Trim(ReadFile(disk / Path("size"))));
    if (sectors == kVolumeDriveBytes / 512 && ReadFile(disk / Path("ro")).starts_with('1'))
      drives.insert("/dev" / disk.path().filename());
  }
  return {drives.begin(), drives.end()};
}

void FillDev() {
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

class MicroVmPlatform final : public Platform {
 public:
  Layers Boot() override {
    Mount("devtmpfs", "/dev", "devtmpfs", MS_NOSUID);
    Mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC);
    LoadBootModules();
    volume_drives_ = ListVolumeDrives();
    const Path own_device = FindDisk("");
    own_device_ = OpenFile(own_device, O_RDONLY);
    Mount(own_device, "/disk", "ext4", MS_NOATIME, "noinit_itable");
    Layers layers = AssembleRoot({.images = MountImages(), .overlay_options = overlay_options()});
    OfferModules();
    Mount(".", "/", nullptr, MS_MOVE);
    Checked(chroot("."), "enter the root");

    FillDev();
    MountUnifiedGroups();
    RaiseLoopback();
    WriteFile("/proc/sys/kernel/hostname", "sandbox");
    // By default it goes by memory, and one node_modules can have more folders.
    WriteFile("/proc/sys/fs/inotify/max_user_watches", "524288");
    return layers;
  }

  Task<> Tend() override { return Forever(); }
  Task<> ServeChannel(std::string name, Link& link) override {
    return ServePort(std::move(name), link);
  }

  void Reseed(std::string_view entropy) override {
    std::string pool_info;  // A rand_pool_info: bits, bytes, and the bytes.
    AppendLittleEndian(pool_info, static_cast<uint32_t>(entropy.size() * 8));
    AppendLittleEndian(pool_info, static_cast<uint32_t>(entropy.size()));
    pool_info += entropy;
    const Fd random = OpenFile("/dev/urandom", O_WRONLY);
    Checked(ioctl(random.get(), RNDADDENTROPY, pool_info.data()), "add entropy");
    // Added entropy waits in a pool until the generator is told to take it.
    Checked(ioctl(random.get(), RNDRESEEDCRNG), "reseed the random generator");
  }

  void SetClock(int64_t unix_nanos) override {
    const timespec now{.tv_sec = unix_nanos / 1'000'000'000, .tv_nsec = unix_nanos % 1'000'000'000};
    Checked(clock_settime(CLOCK_REALTIME, &now), "set the clock");
  }

  std::unique_ptr<ConnectionCapture> CaptureConnections(const Fd& listener,
                                                        const Fd& name_server) override {
    return CaptureByBpf(listener, name_server);
  }
  std::unique_ptr<ControlGroup> NewControlGroup() override { return NewUnifiedGroup(); }

  CpuTicks ReadCpuTicks() override {
    std::vector<uint64_t> ticks = NumbersAfter("cpu ", ReadFile("/proc/stat"));
    ticks.resize(8);  // The later ones are counted in these already.
    const uint64_t all = std::reduce(ticks.begin(), ticks.end());
    return {all - ticks[3] - ticks[4], all};  // Less idling, and waiting for the disk.
  }

  bool dates_mapped_writes() const override { return true; }
  std::string overlay_options() const override { return ",redirect_dir=on"; }
  bool can_rehearse_volumes() const override { return !volume_drives_.empty(); }

  void RevealVolumes(const std::vector<std::string>& labels) override {
    MakeFolder(kVolumeDrivesFolder);
    std::deque<Path> drives = volume_drives_;
    for (size_t i = 0; i < labels.size(); ++i) {
      Mount(FindVolumeDrive(labels[i], drives), Path(kVolumeDrivesFolder) / std::to_string(i),
            "erofs", MS_RDONLY);
    }
  }
  Task<> GrowDisk(const Layers& layers, uint64_t bytes) override {
    return GrowExt4(own_device_, layers.own, bytes);
  }

 private:
  Fd own_device_;
  std::deque<Path> volume_drives_;
};

}  // namespace

std::unique_ptr<Platform> NewMicroVmPlatform() { return std::make_unique<MicroVmPlatform>(); }

}  // namespace bulkhead::guest
