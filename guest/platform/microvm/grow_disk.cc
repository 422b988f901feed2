#include "guest/platform/microvm/grow_disk.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/io/files.h"

namespace bulkhead::guest {
namespace {

constexpr auto kResizeExt4 = _IOW('f', 16, uint64_t);  // EXT4_IOC_RESIZE_FS

Task<> AwaitDeviceSize(const Fd& device, uint64_t wanted) {
  for (uint64_t size = 0;; co_await Sleep(10ms)) {
    Checked(ioctl(device.get(), BLKGETSIZE64, &size), "measure the disk");
    if (size >= wanted) co_return;
  }
}

}  // namespace

Task<> GrowExt4(const Fd& device, const Fd& folder, uint64_t bytes) {
  co_await WithDeadline(10s, "noticing the larger disk", AwaitDeviceSize(device, bytes));
  const SharedFd disk =
      Share(Fd(Checked(openat(folder.get(), ".", O_RDONLY | O_CLOEXEC), "open the disk")));
  co_await Offload([disk, bytes] {
    struct statvfs status{};
    Checked(fstatvfs(disk->get(), &status), "measure the disk");
    uint64_t blocks = bytes / status.f_bsize;
    Checked(ioctl(disk->get(), kResizeExt4, &blocks), "grow the file system");
  });
}

}  // namespace bulkhead::guest
