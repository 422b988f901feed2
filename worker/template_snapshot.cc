#include "worker/template_snapshot.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/text.h"
#include "templates/initramfs.h"
#include "worker/execution.h"
#include "worker/vmm/memory_file.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

constexpr int kTemplateFormat = 1;
constexpr size_t kCachedSnapshots = 16;

// What jobs usually start is read once here, so that all clones share it in the page cache.
constexpr const char* kWarmUpScript = R"(
for program in 'python3 -c 0' 'node -e 0' 'sudo true' 'ls /' 'cat /dev/null'; do $program; done
sync)";

Fd NewSparseFile(const Path& path, uint32_t mib) {
  Fd file = OpenFile(path, O_RDWR | O_CREAT | O_TRUNC);
  SetFileSize(file, mib * 1_MiB);
  return file;
}

Task<> MakeDisk(const Path& path, uint32_t mib) {
  NewSparseFile(path, mib);
  const std::optional<Path> mkfs = FindProgram("mkfs.ext4");
  if (!mkfs) Fail(Code::kNotFound, "mkfs.ext4 is not installed; install the package e2fsprogs");
  // No journal: a disk is only ever used together with the memory it was saved with.
  const ProcessOutput output = co_await Capture(
      {.argv = {*mkfs, "-q", "-m0", "-b4096", "-O", "^has_journal,^resize_inode,sparse_super2",
                "-E", "lazy_itable_init=1,num_backup_sb=0,root_owner=0:0", path}});
  if (!output.status.ok()) Fail(Code::kInternal, "cannot make a disk: {}", Trim(output.err));
}

Task<> WarmUp(Machine& machine) {
  JobSpec spec;
  for (const char* word : {"bash", "-c", kWarmUpScript}) spec.add_command(word);
  spec.set_timeout_ms(120'000);
  co_await Execution(spec).Run(machine, Execution::Purpose::kRehearsal);
  guest::Request request;
  request.mutable_warm();
  co_await machine.Call(request);
}

Task<> MakeSnapshot(Vmm& vmm, const Image& image, const Config::Worker& config,
                    const Path& target) {
  const TemporaryFolder draft(target.parent_path(), "draft-");
  const Fd memory = NewSparseFile(draft / "memory", config.vm_memory_mib());
  TemporaryFolder vm_folder(draft.path());
  const Path disk = vm_folder / "disk";
  auto machine =
      co_await BootMachine(vmm, image, image.root(), config, std::move(vm_folder), memory.get());
  co_await WarmUp(*machine);
  co_await machine->Pause();
  WriteFile(draft / "devices", co_await machine->vm().SaveDevices());
  WriteFile(draft / "id", RandomHex(8));
  fs::rename(disk, draft / "disk");
  machine.reset();
  co_await Offload([folder = draft.path()] {
    for (const auto& file : fs::directory_iterator(folder)) fsync(OpenFile(file, O_RDONLY).get());
  });
  fs::rename(draft.path(), target);
}

// Leaves those used last, and no draft of a maker that died. The caller holds the lock.
void PruneSnapshots(const Path& folder) {
  std::multimap<fs::file_time_type, Path, std::greater<>> by_use;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("base-")) by_use.emplace(entry.last_write_time(), entry);
    if (name.starts_with("draft-")) RemoveTree(entry);
  }
  size_t count = 0;
  for (const auto& [time, path] : by_use) {
    if (++count > kCachedSnapshots) RemoveTree(path);
  }
}

}  // namespace

Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& image, const Path& root,
                                           const Config::Worker& config, TemporaryFolder folder,
                                           int memory_fd) {
  const VmSpec spec{config.vm_memory_mib(), root, folder / "disk", folder.path(), memory_fd};
  const BootFiles files{image.kernel(), folder / "initramfs"};
  WriteInitramfs(image, files.initramfs);
  if (!Exists(spec.disk)) co_await MakeDisk(spec.disk, config.vm_disk_mib());
  auto machine = std::make_unique<Machine>(std::move(folder), co_await vmm.Boot(spec, files));
  co_await machine->Resume();
  if (const auto error = co_await Failure(WithDeadline(120s, "booting", machine->Prepare()))) {
    Fail(Code::kInternal, "the guest did not boot: {}: {}", error->what(),
         machine->vm().LastWords());
  }
  co_return machine;
}

Task<Path> TemplateSnapshot::Ensure(Vmm& vmm, const Image& image, const Config& config) {
  const std::string needs =
      Format("format {}; image {}; agent {}; {}; memory {}; disk {}", kTemplateFormat,
             image.version(), GuestAgentDigest(), vmm.fingerprint(),
             config.worker().vm_memory_mib(), config.worker().vm_disk_mib());
  const Path folder = Path(config.storage().cache_dir()) / "snapshots";
  const Path snapshot = folder / ("base-" + Sha256Hex(needs).substr(0, 16));
  MakeFolder(folder);
  for (; !Exists(snapshot); co_await Sleep(20ms)) {
    const std::optional<Fd> lock = TryLock(folder / "lock");
    if (!lock || Exists(snapshot)) continue;
    LogInfo("booting the base template for its snapshot; this is done once");
    co_await WithDeadline(10min, "making a snapshot",
                          MakeSnapshot(vmm, image, config.worker(), snapshot));
    PruneSnapshots(folder);
  }
  utimensat(AT_FDCWD, snapshot.c_str(), nullptr, 0);
  co_return snapshot;
}

Task<std::unique_ptr<TemplateSnapshot>> TemplateSnapshot::Load(Vmm& vmm, const Image& image,
                                                               const Config& config) {
  const Path folder = co_await Ensure(vmm, image, config);
  std::unique_ptr<TemplateSnapshot> snapshot(new TemplateSnapshot(vmm));
  snapshot->devices_ = ReadFile(folder / "devices");
  snapshot->disk_ = OpenFile(folder / "disk", O_RDONLY);
  snapshot->id_ = ReadFile(folder / "id");
  snapshot->memory_file_ = Share(OpenFile(folder / "memory", O_RDONLY));
  snapshot->memory_ = co_await Offload([folder] { return Share(SealedCopy(folder / "memory")); });
  snapshot->spec_ = {.memory_mib = config.worker().vm_memory_mib(),
                     .root = image.root(),
                     .memory_fd = snapshot->memory_->get()};
  co_return snapshot;
}

Task<std::unique_ptr<Machine>> TemplateSnapshot::Restore(const Path& parent) const {
  TemporaryFolder folder(parent, "vm-");
  VmSpec spec = spec_;
  spec.folder = folder.path();
  spec.disk = folder / "disk";
  // A few hundred KiB: the rest is holes.
  CopySparse(disk_.get(), OpenFile(spec.disk, O_WRONLY | O_CREAT).get());
  auto machine =
      std::make_unique<Machine>(std::move(folder), co_await vmm_.Restore(spec, devices_, nullptr));
  co_await machine->Resume();
  co_await WithDeadline(30s, "a restored guest's first answer", machine->Prepare());
  co_return machine;
}

}  // namespace bulkhead
