#include "worker/backends/gvisor/runsc.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/io/disk_image.h"
#include "base/text/text.h"
#include "templates/initramfs.h"
#include "worker/backends/gvisor/sentry.h"
#include "worker/backends/host_cpu.h"

namespace bulkhead {
namespace {

// It changes with the program, with our agent and user, and whenever the host boots.
std::string VerdictName(const Runsc& runsc) {
  struct stat status{};
  Checked(fstat(runsc.program_file->get(), &status), "inspect runsc");
  const std::string circumstances =
      Format("{} {} {}.{} {} {} {}", runsc.program.native(), status.st_size, status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec, runsc.agent_image_id, geteuid(),
             ReadFile("/proc/sys/kernel/random/boot_id"));
  return "runsc-trial-" + Sha256Hex(circumstances).substr(0, 16);
}

Task<> BootSaveAndRestore(const Runsc& runsc, const Image& base) {
  const SentrySpec spec{
      .size = {1, 256, 64}, .agent_image = runsc.agent_image, .layers = {base.root()}};
  const Path scratch = runsc.jailer->folder();
  const auto machine = co_await BootSentry(runsc, spec, TemporaryFolder(scratch));
  co_await machine->Pause();
  const Checkpoint checkpoint = Checkpoint::Nameless(scratch);
  co_await SentryOf(*machine).Save(checkpoint);
  const auto copy = co_await RestoreSentry(runsc, spec, TemporaryFolder(scratch), checkpoint);
  co_await copy->Resume();
  co_await copy->Prepare();
}

std::string Hint() {
  const Path scope = "/proc/sys/kernel/yama/ptrace_scope";
  if (Exists(scope) && ReadFile(scope) >= "2")
    return ". gVisor traces its own processes, which takes kernel.yama.ptrace_scope = 1 or less";
  return ". It may be too old: Bulkhead is tested with that of May 2026";
}

}  // namespace

std::vector<RunscProgram> RunscProgram::Candidates(const Config::Gvisor& config) {
  if (const std::string& binary = config.binary(); !binary.empty()) {
    if (access(binary.c_str(), X_OK) != 0)
      Fail(Code::kInvalidArgument, "gvisor.binary names no program: {}", Quote(binary));
    return {{binary}};
  }
  std::vector<RunscProgram> found;
  if (const auto path = FindBundledFile("runsc")) found.push_back({*path, /*bundled=*/true});
  if (const auto path = FindProgram("runsc")) found.push_back({*path});
  if (found.empty()) {
    Fail(Code::kNotFound,
         "runsc is not installed. Put gVisor's release on the PATH, set gvisor.binary, or in a "
         "checkout run ./dev build --vmm gvisor");
  }
  return found;
}

Task<std::shared_ptr<const Runsc>> Runsc::Try(Path program, std::shared_ptr<Jailer> jailer,
                                              const Image& base, Path cache) {
  const auto runsc = std::make_shared<Runsc>(
      Runsc{.jailer = std::move(jailer), .program = std::filesystem::canonical(program)});
  runsc->program_file = Share(OpenFile(runsc->program, O_RDONLY));
  runsc->agent_image = runsc->jailer->folder() / "agent.erofs";
  runsc->agent_image_id = "agent-" + GuestAgentDigest().substr(0, 32);
  if (!Exists(runsc->agent_image)) WriteAgentImage(runsc->agent_image);

  const Path verdict = cache / VerdictName(*runsc);
  if (!Exists(verdict)) {
    if (const auto error =
            co_await Failure(WithDeadline(2min, "it", BootSaveAndRestore(*runsc, base))))
      Fail(Code::kUnavailable, "a trial of {} failed: {}{}", program.native(), error->what(),
           Hint());
    WriteFileDurably(verdict,
                     co_await Offload([path = runsc->program] { return DiskDigest(path); }));
  }
  runsc->digest = ReadFile(verdict);
  co_return runsc;
}

std::string Runsc::fingerprint() const {
  return Format("gvisor {}; cpu {} {}/{}; layout 1", digest.substr(0, 16), HostCpu("vendor_id"),
                HostCpu("cpu family"), HostCpu("model"));
}

}  // namespace bulkhead
