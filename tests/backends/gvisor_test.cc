// What is particular to gVisor. contract_test.cc has what it shares with microVMs.
#include <sys/stat.h>

#include "tests/sandbox/sandbox_test.h"
#include "tests/support/isolation.h"

namespace bulkhead {
namespace {

Path BundledRunsc() { return std::filesystem::canonical(BulkheadBinary().parent_path() / "runsc"); }

class Gvisor : public StackTest {
 protected:
  Gvisor()
      : StackTest(On(
            "gvisor",
            {.arguments = {"--pool", "0"},
             .config =
                 "worker.vm_memory_mib = 256\nworker.imprints = false\nworker.vm_disk_mib = 64"})) {
  }

  void Restart(const Environment& variables) {
    stack_.Stop(SIGTERM);
    for (const auto& [name, value] : variables) stack_.SetVariable(name, value);
    stack_.Start();
  }
};

TEST_F(Gvisor, AWorkerResumesBothKindsAndKeepsToASpecThatInsistsOnAMicroVm) {
  const auto usual = SandboxHandle::Create(stack_);
  const auto insistent = SandboxHandle::Create(stack_, R"({"requireMicrovm": true})");
  EXPECT_EQ(usual.Get().vmm(), "gvisor");
  EXPECT_NE(insistent.Get().vmm(), "gvisor");
  for (const SandboxHandle& each : {usual, insistent}) each.Sh("echo kept > /dev/shm/f");

  JobSpec job = Bash("true");
  job.set_require_microvm(true);
  EXPECT_EQ(stack_.Run(job).vmm(), insistent.Get().vmm());
  EXPECT_THAT(usual.Exec(job).error(), HasSubstr("is on gvisor"));
  job.set_snapshot_id(usual.Save().id());
  EXPECT_THAT(stack_.Run(job).error(), HasSubstr("is on gvisor"));
  EXPECT_THAT(ErrorOf([&] { insistent.RollBack(job.snapshot_id()); }), HasSubstr("is on gvisor"));
  EXPECT_THAT(stack_.Cli({"run", "--vmm", "qemu", "-c", "0"}).err,
              HasSubstr("runs jobs on gvisor"));

  Restart(On("microvm").variables);
  for (const SandboxHandle& each : {usual, insistent})
    EXPECT_EQ(each.Sh("cat /dev/shm/f"), "kept\n");
  EXPECT_EQ(usual.Get().vmm(), "gvisor");

  usual.Pause();
  Restart({{"BULKHEAD_WORKER__REQUIRE_MICROVM", "true"}});
  EXPECT_THAT(ErrorOf([&] { usual.Resume(); }), HasSubstr("which no worker has"));
}

TEST_F(Gvisor, ASandboxKeepsItsFilesThroughAnUpgradeOfRunsc) {
  const TemporaryFolder folder;
  const auto install = [&](std::string_view mark) {
    RemoveTree(folder / "runsc");
    WriteFile(folder / "runsc", ReadFile(BundledRunsc()) + std::string(mark), 0755);
    Restart({{"BULKHEAD_GVISOR__BINARY", folder / "runsc"}});
  };
  install("old");
  const auto sandbox = SandboxHandle::Create(stack_);
  sandbox.Sh("echo kept > f");
  sandbox.Pause();
  install("new");
  EXPECT_THAT(ErrorOf([&] { sandbox.Resume(); }), HasSubstr("--disk-only"));
  sandbox.Call<Sandbox>("POST", "/resume", R"({"diskOnly": true})");
  EXPECT_EQ(sandbox.Sh("cat f"), "kept\n");
}

TEST_F(Gvisor, TheHostEndsAGuestThatHasStoppedItsAgentToTakeMoreMemory) {
  const Result result = stack_.Run(Bash(R"sh(sudo python3 -c "
import ctypes, os
ATTACH = 16
assert ctypes.CDLL(None).ptrace(ATTACH, 1, 0, 0) == 0
os.waitpid(1, 0)
held = [b'x' * 10_000_000 for _ in range(200)]
ctypes.CDLL(None).ptrace(ATTACH + 1, 1, 0, 0)")sh"));
  EXPECT_EQ(result.outcome(), Result::OUT_OF_MEMORY) << ToJson(result);
  EXPECT_FALSE(result.has_usage()) << "the agent was alive";
}

// Saving that many takes the Sentry over the limit that it is held to while it runs.
TEST_F(Gvisor, ASandboxWithManyFilesOutlastsItsSnapshotAndItsRestore) {
  const auto sandbox = SandboxHandle::Create(stack_);
  sandbox.Sh("mkdir many && cd many && seq 70000 | xargs touch");
  sandbox.Save();
  sandbox.Sh("sleep 1; echo later > f");
  sandbox.Pause();
  EXPECT_EQ(sandbox.Sh("sleep 1; cat f; ls -f many | wc -l"), "later\n70002\n");
  EXPECT_FALSE(sandbox.Get().has_recovery());
}

TEST_F(Gvisor, ADiskGrowsOnlyAtARebootAndSaysSo) {
  const auto sandbox = SandboxHandle::Create(stack_);
  const auto grow = [&] { sandbox.Update(R"({"diskMib": 128})"); };
  EXPECT_THAT(ErrorOf(grow), HasSubstr("takes a reboot"));
  sandbox.Pause();
  EXPECT_THAT(ErrorOf(grow), HasSubstr("takes a reboot"));
  EXPECT_EQ(sandbox.Get().disk_mib(), 64);
}

TEST_F(Gvisor, ItsKernelHasNoPrivilegeAndNoFileOfTheHostButItsGuestsOwn) {
  const auto sandbox = SandboxHandle::Create(stack_);
  EXPECT_EQ(sandbox.Sh("awk '$3 == \"9p\"' /proc/mounts"), "");
  const pid_t sentry = stack_.Vmms().at(0);
  EXPECT_EQ(ProcessStatus(sentry, "CapPrm"), "0000000000000000");
  EXPECT_NE(ProcessStatus(sentry, "Seccomp_filters"), ProcessStatus(getpid(), "Seccomp_filters"));
  if (geteuid() == 0) EXPECT_GE(std::stoul(ProcessStatus(sentry, "Uid")), 1'900'000'000);
  const Path process = Format("/proc/{}", sentry);
  for (const std::string kind : {"ipc", "mnt", "net", "pid", "uts"})
    EXPECT_NE(std::filesystem::read_symlink(process / "ns" / kind),
              std::filesystem::read_symlink("/proc/self/ns/" + kind));
  EXPECT_FALSE(Exists(process / "root" / stack_.data_folder().relative_path()));

  std::vector<std::string> writable;
  for (const Path& descriptor : std::filesystem::directory_iterator(process / "fd")) {
    const std::string target = std::filesystem::read_symlink(descriptor);
    EXPECT_FALSE(std::filesystem::is_directory(descriptor)) << target;
    struct stat link{};
    ASSERT_EQ(lstat(descriptor.c_str(), &link), 0);
    if (std::filesystem::is_regular_file(descriptor) && !target.starts_with("/memfd:") &&
        link.st_mode & S_IWUSR)
      writable.push_back(Path(target).filename());
  }
  EXPECT_THAT(writable, ElementsAre("disk"));
}

}  // namespace
}  // namespace bulkhead
