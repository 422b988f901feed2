// Sizes with real VMs. tests/simulation/room_test.cc has quotas and waiting.
#include "tests/sandbox/sandbox_test.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

// Of the guest's own disk, in GiB.
constexpr const char* kDiskSize = "df -BG --output=size . | tail -1 | tr -d ' '";

using Sizes = SandboxTest;

TEST_F(Sizes, AJobAndASandboxGetWhatTheyAskForAndWhatCannotBeIsRefused) {
  const std::string measure =
      Format("nproc; free -g --si | awk '/Mem/ {{ print ($2 >= 1) }}'; {}", kDiskSize);
  const ProcessOutput job = stack_.Cli({"run", "--vcpus", "2", "--memory", "1.25G", "--disk", "10G",
                                        "--lang", "bash", "-c", measure});
  EXPECT_EQ(job.out, "2\n1\n10G\n") << job.err;
  const SandboxHandle sandbox = Create(R"({"vcpus": 2, "memoryMib": 1280, "diskMib": 10240})");
  EXPECT_EQ(sandbox.Sh(measure), job.out);
  EXPECT_TRUE(Eventually([&] { return stack_.Pool().queues(0).used().disk_mib() == 10240; }));
  EXPECT_THAT(stack_.Cli({"status"}).out, AllOf(HasSubstr("1280"), HasSubstr("cpu 16x, disk 4x")));

  const auto e2b = stack_.Http("POST", "/v2/sandboxes", R"({"cpuCount": 2, "memoryMB": 1000000})");
  EXPECT_EQ(e2b.head.status, 400);
  EXPECT_THAT(e2b.body, HasSubstr("2 vCPUs and 1000000 MiB of memory; the largest that fits has"));
}

TEST_F(Sizes, ASandboxKeepsItsFilesAsItGrowsAndItsProcessesUnlessItIsRebooted) {
  if (OnGvisor()) GTEST_SKIP() << "its disk grows only at a reboot";
  const SandboxHandle sandbox = Create();
  sandbox.Sh("echo kept > f");
  const std::string process = sandbox.Spawn("sleep 999");
  EXPECT_EQ(sandbox.Update(R"({"diskMib": 4096})").disk_mib(), 4096);
  EXPECT_EQ(sandbox.Sh(Format("fallocate -l 3G big && rm big; {}", kDiskSize)), "4G\n");
  sandbox.Pause();
  sandbox.Update(R"({"diskMib": 6144})");
  EXPECT_EQ(sandbox.Sh(kDiskSize), "6G\n");
  EXPECT_THAT(stack_.Cli({"sandbox", "update", sandbox.id(), "--vcpus", "2"}).err,
              HasSubstr("--reboot"));
  EXPECT_TRUE(sandbox.Call<ProcessInfo>("GET", process).running());

  EXPECT_EQ(
      stack_.Cli({"sandbox", "update", sandbox.id(), "--vcpus", "2", "--memory", "256", "--reboot"})
          .err,
      "");
  EXPECT_EQ(sandbox.Sh(Format("cat f; nproc; {}", kDiskSize)), "kept\n2\n6G\n");
  EXPECT_EQ(sandbox.Get().memory_mib(), 256);
  EXPECT_EQ(stack_.Http("GET", sandbox.path(process)).head.status, 404);
}

class SmallDisk : public SandboxTest {
 protected:
  SmallDisk() : SandboxTest("worker.disk_mib = 64\nworker.disk_overcommit = 64") {}
};

TEST_F(SmallDisk, AGuestThatWouldFillItIsHeldAndItsNeighbourIsNot) {
  const SandboxHandle greedy = Create();
  const SandboxHandle neighbour = Create();
  greedy.Spawn("for i in $(seq 1500); do dd if=/dev/zero of=$i bs=1M count=1 conv=fsync; done");
  ASSERT_TRUE(
      Eventually([&] { return stack_.Logs().find("over its share") != std::string::npos; }));
  EXPECT_EQ(neighbour.Sh("head -c 8M /dev/urandom > f; sync; echo written"), "written\n");
  const Result held = greedy.Exec(WithTimeout(Bash("true"), 200ms));
  EXPECT_THAT(held.error(), HasSubstr("full worker's disk"));
  greedy.Fetch("DELETE", "");
  EXPECT_EQ(Create().Sh("echo room"), "room\n");
}

}  // namespace
}  // namespace bulkhead
