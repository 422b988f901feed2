#include "worker/backends/firecracker/firecracker_vm.h"

#include <fcntl.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/async/lanes.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/error.h"
#include "model/vsock_ports.h"
#include "worker/backends/microvm/platform.h"

namespace bulkhead {
namespace {

using Json = nlohmann::json;
using Paths = FirecrackerProcess;

// A bucket of size zero is no limit.
Json RateLimiter(const DiskRates& rates) {
  const auto each_second = [](uint64_t size) {
    return Json{{"size", size}, {"refill_time", 1000}};
  };
  return {{"bandwidth", each_second(rates.bytes_per_second)},
          {"ops", each_second(rates.operations_per_second)}};
}

// None is the root device, for which Firecracker would add to the kernel's arguments.
Json Drive(const Path& file, bool read_only) {
  return {{"drive_id", file.filename().native()},
          {"path_on_host", file.native()},
          {"is_root_device", false},
          {"is_read_only", read_only}};
}

Task<> Put(FirecrackerProcess& process, std::string path, const Json& body) {
  return process.Call("PUT", std::move(path), body.dump());
}

Task<> Patch(FirecrackerProcess& process, std::string path, const Json& body) {
  return process.Call("PATCH", std::move(path), body.dump());
}

}  // namespace

std::vector<JailSpec::Mount> FirecrackerVm::Images(const VmSpec& spec) {
  std::vector<JailSpec::Mount> images = {{spec.root, "/vm/root"}};
  for (size_t i = 0; i < spec.layers.size(); ++i)
    images.push_back({spec.layers[i], Format("/vm/layer{}", i)});
  for (size_t i = 0; i < spec.volume_drives.size(); ++i)
    images.push_back({spec.volume_drives[i], Format("/vm/volume{}", i)});
  return images;
}

FirecrackerVm::FirecrackerVm(std::unique_ptr<FirecrackerProcess> process, const VmSpec& spec)
    : process_(std::move(process)), memory_bytes_(spec.memory_mib * 1_MiB) {
  ForgetChanges();
}

Task<> FirecrackerVm::Configure(const VmSpec& spec, const CpuTemplate& cpu,
                                const DiskRates& rates) {
  booted_memory_ = Share(OpenFile(PathToFd(spec.memory_fd), O_WRONLY));
  Json machine = {
      {"vcpu_count", spec.vcpus}, {"mem_size_mib", spec.memory_mib}, {"track_dirty_pages", true}};
  if (!cpu.name.empty()) machine["cpu_template"] = cpu.name;
  co_await Put(*process_, "/machine-config", machine);
  if (!cpu.json.empty()) co_await process_->Call("PUT", "/cpu-config", cpu.json);

  // A reset through the keyboard controller is the one way for a guest to end Firecracker cleanly.
  const Json boot = {{"kernel_image_path", kKernel},
                     {"initrd_path", kInitramfs},
                     {"boot_args", Format("{} reboot=k swiotlb=noforce", kKernelArguments)}};
  co_await Put(*process_, "/boot-source", boot);
  for (const JailSpec::Mount& image : Images(spec)) {
    co_await Put(*process_, "/drives" / image.inside.filename(),
                 Drive(image.inside, /*read_only=*/true));
  }
  Json disk = Drive(Paths::kDisk, /*read_only=*/false);
  disk["rate_limiter"] = RateLimiter(rates);
  co_await Put(*process_, "/drives/disk", disk);
  const Json balloon = {
      {"amount_mib", 0}, {"deflate_on_oom", false}, {"free_page_reporting", true}};
  co_await Put(*process_, "/balloon", balloon);
  const Json vsock = {{"guest_cid", 3}, {"uds_path", Paths::kVsock}};
  co_await Put(*process_, "/vsock", vsock);
  process_->PinVsock();
}

Task<> FirecrackerVm::Load(const VmSpec& spec, std::string_view devices, const DiskRates& rates) {
  if (spec.served_memory) {
    process_->Serve(Paths::kMemory, spec.served_memory);
    process_->Serve(Paths::kDisk, spec.served_disk);
  } else {
    process_->LinkFiles(spec.disk, spec.memory_fd);
  }
  WriteAll(process_->NewFile(Paths::kState).get(), devices);
  // Any VM may be asked for a snapshot, a job's by its tripwire, and tracking cannot start later.
  // It adds no fault: the first write to a privately mapped page makes one anyway.
  const Json snapshot = {
      {"snapshot_path", Paths::kState},
      {"mem_backend", {{"backend_type", "File"}, {"backend_path", Paths::kMemory}}},
      {"track_dirty_pages", true},
      {"resume_vm", false}};
  co_await Put(*process_, "/snapshot/load", snapshot);
  // Now, before the balloon has cut holes in it.
  mapped_ = co_await Offload(
      [pid = process_->pid()] { return std::make_shared<const MappedMemory>(pid, "/memory"); });
  process_->PinVsock();
  // The snapshot has the limits of the worker that made it.
  const Json disk = {{"drive_id", "disk"}, {"rate_limiter", RateLimiter(rates)}};
  co_await Patch(*process_, "/drives/disk", disk);
  state_ = State::kSaved;
}

Task<Vm::Channels> FirecrackerVm::Resume() {
  switch (std::exchange(state_, State::kRunning)) {
    case State::kConfigured:
      co_await process_->Call("PUT", "/actions", R"({"action_type": "InstanceStart"})");
      break;
    case State::kStopped:
      process_->Signal(SIGCONT);
      break;
    case State::kSaved:
      co_await process_->Call("PATCH", "/vm", R"({"state": "Resumed"})");
      co_return Channels::kDropped;
    case State::kRunning:
      break;
  }
  co_return Channels::kKept;
}

// After every resume by its API, Firecracker 1.16.1 holds vsock data back until the guest has
// acknowledged a reset, which only a snapshot sends. A signal avoids that, and is quicker too.
Task<> FirecrackerVm::Pause() {
  if (state_ != State::kRunning) co_return;
  process_->Signal(SIGSTOP);
  state_ = State::kStopped;
}

Task<std::string> FirecrackerVm::SaveDevices() {
  const Fd state = process_->NewFile(Paths::kState);
  if (std::exchange(state_, State::kSaved) == State::kStopped) process_->Signal(SIGCONT);
  co_await process_->Call("PATCH", "/vm", R"({"state": "Paused"})");
  // Into a file of the right size, Firecracker writes over what is there and leaves the rest.
  const Json snapshot = {{"snapshot_type", "Diff"},
                         {"snapshot_path", Paths::kState},
                         {"mem_file_path", Paths::kChanges}};
  co_await Put(*process_, "/snapshot/create", snapshot);
  if (booted_memory_) {
    co_await Offload([from = changes_, to = booted_memory_, size = memory_bytes_] {
      CopySparse(from->get(), to->get());
      SetFileSize(*to, size);
    });
  }
  co_return ReadAll(state.get(), 16_MiB);
}

Task<GuestMemory> FirecrackerVm::Memory() {
  co_return GuestMemory{changes_, 0, [mapped = mapped_, file = changes_] {
                          return mapped->CompleteDiff(file->get());
                        }};
}

void FirecrackerVm::ForgetChanges() {
  SharedFd fresh = Share(process_->NewFile(Paths::kChanges));
  SetFileSize(*fresh, memory_bytes_);
  // To close it frees its pages, which takes a while.
  if (SharedFd old = std::exchange(changes_, std::move(fresh)))
    tasks_.Spawn(Offload([old = std::move(old)]() mutable { old.reset(); }));
}

// The guest may be running: a page that it writes meanwhile is in the next snapshot anyway.
Task<> FirecrackerVm::MarkAllChanged() {
  return Offload(Lane::kUrgent, [mapped = mapped_, file = changes_] {
    mapped->Copy(mapped->Written(), file->get());
  });
}

Task<> FirecrackerVm::SwitchDisk(std::shared_ptr<ServedFile> disk) {
  process_->Serve(Paths::kDisk, disk);
  return ResizeDisk(disk->size());
}

// Given the same path again, Firecracker opens it anew, and looks at its size.
Task<> FirecrackerVm::ResizeDisk(uint64_t) {
  const Json disk = {{"drive_id", "disk"}, {"path_on_host", Paths::kDisk}};
  co_await Patch(*process_, "/drives/disk", disk);
}

Fd FirecrackerVm::Connect(Channel channel) {
  return process_->DialGuest(channel == Channel::kControl ? kControlVsockPort : kEgressVsockPort);
}

}  // namespace bulkhead
