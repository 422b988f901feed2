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
  const ProcessOutput output = co_await Capture(
      {.argv = {*mkfs, "-q", "-m0", "-b4096", "-O", "^has_journal,^resize_inode,sparse_super2",
                "-E", "lazy_itable_init=1,num_backup_sb=0,root_owner=0:0", path}});
  if (!output.status.ok()) Fail(Code::kInternal, "cannot make a disk: {}", Trim(output.err));
}

}  // namespace

VmSpec Blueprint::Spec(const Path& folder, int memory_fd) const {
  return {.memory_mib = settings.memory_mib(),
          .root = layers.front(),
          .disk = folder / "disk",
          .folder = folder,
          .memory_fd = memory_fd,
          .vcpus = settings.vcpus(),
          .layers = {layers.begin() + 1, layers.end()}};
}

Blueprint BaseBlueprint(const Image& base, const Config::Worker& config) {
  return {{base.version()}, {base.root()}, WithDefaultSizes({}, config)};
}

Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& base, const Blueprint& blueprint,
                                           TemporaryFolder folder, int memory_fd) {
  const VmSpec spec = blueprint.Spec(folder.path(), memory_fd);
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

Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& base, const Path& root,
                                           const Config::Worker& config, TemporaryFolder folder,
                                           int memory_fd) {
  Blueprint blueprint = BaseBlueprint(base, config);
  blueprint.layers = {root};
  co_return co_await BootMachine(vmm, base, blueprint, std::move(folder), memory_fd);
}

Task<> Instruct(Machine& machine, const guest::Request& request) {
  const auto stream = co_await machine.Open(request);
  for (;;) {
    const auto reply = co_await stream->Expect<guest::Event>();
    if (reply.has_failure())
      throw Error(Code::kInvalidArgument, ToValidUtf8(reply.failure().substr(0, 4_KiB)));
    if (reply.kind_case() == guest::Event::KIND_NOT_SET) co_return;
  }
}

Task<> Settle(Machine& machine, const TemplateSettings& settings) {
  guest::Request request;
  guest::Settle& settle = *request.mutable_settle();
  *settle.mutable_env() = settings.env();
  settle.set_user(settings.user());
  settle.set_folder(settings.workdir());
  co_await Instruct(machine, request);
}

}  // namespace bulkhead
