#include "worker/backends/gvisor/sentry.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/io/socket.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "store/reserve.h"
#include "worker/backends/gvisor/control_socket.h"

namespace bulkhead {
namespace {

constexpr const char* kSentrySocket = "sentry";
constexpr const char* kContainerId = "guest";
// Each process of the guest is one of the host's, with a thread or more.
constexpr uint32_t kHostTasksForGuest = 8192;

// A goroutine that waits for the guest keeps its CPU, and if none is left, the next waits 10 ms for
// Go to take one back. The agent hides these from the guest.
constexpr uint32_t kSpareSentryCpus = 3;

nlohmann::json OnlyLoopback() {
  nlohmann::json link = {{"Name", "lo"}};
  const auto add = [&](const char* address, const char* network, size_t prefix, size_t bits) {
    const std::string mask =
        std::string(prefix / 8, '\xff') + std::string((bits - prefix) / 8, '\0');
    link["Addresses"].push_back({{"Address", address}, {"PrefixLen", prefix}});
    link["Routes"].push_back({{"Destination", {{"IP", network}, {"Mask", ToBase64(mask)}}}});
  };
  add("127.0.0.1", "127.0.0.0", 8, 32);
  add("::1", "::1", 128, 128);
  return {{"LoopbackLinks", nlohmann::json::array({link})}};
}

Task<std::unique_ptr<Machine>> StartSentry(const Runsc& runsc, SentrySpec spec,
                                           TemporaryFolder folder, const Checkpoint* checkpoint) {
  auto sentry = std::make_unique<Sentry>(std::move(spec), folder.path());
  co_await sentry->Start(runsc, checkpoint);
  co_return std::make_unique<Machine>(std::move(folder), std::move(sentry));
}

}  // namespace

Task<> Sentry::Launch(const Runsc& runsc) {
  const SentryMemory limit = SentryMemory::LimitFor(spec_.size);
  JailSpec jail{
      // The guest's raw sockets reach only its own loopback. A seed is in no spec but the first.
      .argv = {runsc.program, "--network=none", "--net-raw", "--allow-suid", "--directfs=false",
               "--restore-spec-validation=ignore", "--traceback=single", "boot", "--bundle=/",
               "--gofer-mount-confs=" + MountKindsOf(spec_),
               Format("--cpu-num={}", spec_.size.vcpus + kSpareSentryCpus),
               Format("--total-memory={}", spec_.size.memory_mib * 1_MiB),
               Format("--total-host-memory={}", spec_.size.memory_mib * 1_MiB)},
      // A Sentry that collects its garbage less eagerly starts with a fifth less work.
      .environment = {{"GOGC", "400"}, {"GOMEMLIMIT", std::to_string(limit.kernel * 3 / 4)}},
      .limits = {limit.guest + SentryMemory::kSnapshotFactor * limit.kernel + 64_MiB,
                 spec_.size.vcpus, kHostTasksForGuest}};
  std::vector<Fd> given;
  const auto give = [&](std::string_view flag, Fd fd) {
    const int number = 3 + static_cast<int>(given.size());
    jail.fds[number] = given.emplace_back(std::move(fd)).get();
    jail.argv.push_back(Format("--{}={}", flag, number));
  };

  Fd oci_spec(Checked(memfd_create("config.json", MFD_CLOEXEC), "make a file in memory"));
  WriteAll(oci_spec.get(), OciSpecOf(spec_));
  give("spec-fd", std::move(oci_spec));
  give("controller-fd", ListenUnix(folder_ / kSentrySocket));
  Pipe ready;
  give("start-sync-fd", std::move(ready.writer));
  for (const Path& image : spec_.Images()) give("io-fds", OpenFile(image, O_RDONLY));
  give("gofer-filestore-fds", OpenFile(folder_ / "disk", O_RDWR | O_CREAT));
  for (Fd* ours : {&control_, &egress_}) {
    auto [one, other] = SocketPair();
    *ours = std::move(one);
    give("stdio-fds", std::move(other));
  }
  Pipe console;
  console_.emplace(std::move(console.reader));
  jail.fds[1] = jail.fds[2] = console.writer.get();
  give("stdio-fds", Duplicate(console.writer));
  jail.argv.emplace_back(kContainerId);

  process_ = co_await runsc.jailer->Start(std::move(jail));
  given.clear();
  FdStream readiness(std::move(ready.reader));
  if ((co_await readiness.Read()).empty())
    Fail(Code::kInternal, "runsc ended with {}", (co_await process_->Wait()).ToString());
}

Task<> Sentry::Start(const Runsc& runsc, const Checkpoint* checkpoint) {
  const auto start = [&]() -> Task<> {
    co_await Launch(runsc);
    co_await Call("CreateLinksAndRoutes", OnlyLoopback());
    if (checkpoint) {
      co_await Call("Restore", {{"HavePagesFile", true}}, checkpoint->Reopen(O_RDONLY));
      HangUp(Channel::kEgress);
    } else {
      co_await Call("StartRoot", kContainerId);
    }
    tasks_.Spawn(AwaitGuest());
    memory_.emplace(process_->pid(), SentryMemory::LimitFor(spec_.size));
    tasks_.Spawn([this]() -> Task<> {
      // A reading can fail for lack of descriptors, and nothing else may be limiting the guest.
      while (co_await Failure(GuardMemory()) && !process_->exited()) co_await Sleep(20ms);
    });
  };
  if (const auto error = co_await Failure(start())) {
    const std::string words = console_ ? LastWords() : "";
    Fail(error->code() == Code::kExhausted ? Code::kExhausted : Code::kInternal,
         "cannot start gVisor: {}{}{}", error->what(), words.empty() ? "" : ": ", words);
  }
}

Task<> Sentry::Save(const Checkpoint& checkpoint) {
  RequireDiskSpace(folder_, memory_->Measure().guest + BytesOnDisk(folder_ / "disk"));
  const nlohmann::json options = {{"metadata", {{"compression", "none"}}},
                                  {"have_pages_file", true},
                                  {"app_mf_exclude_committed_zero_pages", true},
                                  {"Resume", true}};
  memory_->NoteSave();
  co_await Call("Checkpoint", options, checkpoint.Reopen(O_RDWR));
  const SentryMemory limit = SentryMemory::LimitFor(spec_.size);
  if (checkpoint.size() > limit.guest + limit.kernel + spec_.size.disk_mib * 1_MiB)
    Fail(Code::kInternal, "gVisor saved more than its guest can hold");
}

Task<Vm::Channels> Sentry::Resume() {
  if (std::exchange(paused_, false))
    co_await WithDeadline(30s, "resuming gVisor", Call("Resume", nullptr));
  resumed_.Notify();
  co_return Channels::kKept;
}

Task<> Sentry::Pause() {
  paused_ = true;
  co_await WithDeadline(30s, "pausing gVisor", Call("Pause", nullptr));
}

// runsc exits with the agent's status, so only this tells a guest's end from the Sentry's.
Task<> Sentry::AwaitGuest() {
  guest_ended_ = !co_await Failure(CallSentry(folder_ / kSentrySocket, "Wait", kContainerId));
  heard_last_.Set();
}

Task<ExitStatus> Sentry::Wait() {
  const ExitStatus status = co_await process_->Wait();
  co_await Within(1s, heard_last_.Wait());
  co_return guest_ended_ ? ExitStatus() : status;
}

void Sentry::HangUp(Channel channel) {
  const std::string farewell = Link::Farewell();
  send(SocketOf(channel).get(), farewell.data(), farewell.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::string Sentry::LastWords() {
  return ran_out_of_memory_ ? "its guest took more memory than it was given"
                            : console_->LastWords();
}

Task<> Sentry::Call(std::string method, nlohmann::json argument, std::vector<Fd> files) {
  co_await WithDeadline(
      30min, "gVisor's answer",
      CallSentry(folder_ / kSentrySocket, std::move(method), argument, std::move(files)));
}

Task<> Sentry::GuardMemory() {
  while (const std::optional<Duration> spare = memory_->TimeToSpare()) {
    co_await Sleep(*spare);
    while (paused_) co_await resumed_.Wait();
    if (process_->exited()) co_return;
  }
  ran_out_of_memory_ = true;
  Kill();
}

Task<std::unique_ptr<Machine>> BootSentry(const Runsc& runsc, SentrySpec spec,
                                          TemporaryFolder folder) {
  const Duration patience = spec.seed.empty() ? 2min : 1h;
  auto machine = co_await StartSentry(runsc, std::move(spec), std::move(folder), nullptr);
  co_await machine->Resume();
  if (const auto error = co_await Failure(WithDeadline(patience, "booting", machine->Prepare())))
    Fail(Code::kInternal, "the guest did not boot: {}: {}", error->what(),
         machine->vm().LastWords());
  co_return machine;
}

Task<std::unique_ptr<Machine>> RestoreSentry(const Runsc& runsc, SentrySpec spec,
                                             TemporaryFolder folder, const Checkpoint& checkpoint) {
  return StartSentry(runsc, std::move(spec), std::move(folder), &checkpoint);
}

}  // namespace bulkhead
