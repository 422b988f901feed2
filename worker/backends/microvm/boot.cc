#include "worker/backends/microvm/boot.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "templates/built_in.h"
#include "templates/initramfs.h"

namespace bulkhead {
namespace {

Task<> MakeDisk(const Path& path, uint32_t mib) {
  SetFileSize(OpenFile(path, O_RDWR | O_CREAT | O_TRUNC), mib * 1_MiB);
  const std::optional<Path> mkfs = FindProgram("mkfs.ext4");
  if (!mkfs) Fail(Code::kNotFound, "mkfs.ext4 is not installed; install the package e2fsprogs");
  // No journal: a disk is only ever used together with the memory it was saved with.
  const ProcessOutput output =
      co_await Capture({.argv = {*mkfs, "-q", "-m0", "-b4096", "-O", "^has_journal,^resize_inode",
                                 "-E", "lazy_itable_init=1,root_owner=0:0", path}});
  if (!output.status.ok()) Fail(Code::kInternal, "cannot make a disk: {}", Trim(output.err));
}

}  // namespace

VmSpec SpecOf(const Blueprint& blueprint, const Path& folder, int memory_fd) {
  return {.memory_mib = blueprint.settings.memory_mib(),
          .root = blueprint.layers.front(),
          .disk = folder / "disk",
          .folder = folder,
          .memory_fd = memory_fd,
          .vcpus = blueprint.settings.vcpus(),
          .layers = {blueprint.layers.begin() + 1, blueprint.layers.end()},
          .volume_drives = blueprint.volume_drives};
}

Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& base, const Blueprint& blueprint,
                                           TemporaryFolder folder, int memory_fd) {
  const VmSpec spec = SpecOf(blueprint, folder.path(), memory_fd);
  const BootFiles files{base.kernel(), folder / "initramfs"};
  WriteInitramfs(base, blueprint.layers, files.initramfs);
  if (!Exists(spec.disk)) co_await MakeDisk(spec.disk, blueprint.settings.disk_mib());
  auto machine = std::make_unique<Machine>(std::move(folder), co_await vmm.Boot(spec, files));
  co_await machine->Resume();
  if (const auto error = co_await Failure(WithDeadline(120s, "booting", machine->Prepare()))) {
    Fail(Code::kInternal, "the guest did not boot: {}: {}", error->what(),
         machine->vm().LastWords());
  }
  co_return machine;
}

}  // namespace bulkhead
