// Programs that are run to their end in a sandbox.
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

using Execs = SandboxTest;

TEST_F(Execs, LeaveNoScriptInSightAndWhatTheyStartMayGoOnPrinting) {
  const SandboxHandle sandbox = Create();
  EXPECT_EQ(sandbox.Sh("touch own; git init -q 2>/dev/null; git add -A; git ls-files | grep -v "
                       "'^.bash_\\|^.bashrc\\|^.profile'"),
            "own\n");
  sandbox.Sh(
      "nohup sh -c 'until [ -e go ]; do sleep 0.1; done; seq 99999; seq 99999 >&2; touch done; "
      "sleep 999' &");
  sandbox.Sh("touch go");
  EXPECT_EQ(sandbox.Sh("until [ -e done ]; do sleep 0.1; done; echo alive"), "alive\n");
}

TEST_F(Execs, EndAtTheirTimeoutInAForkAndAfterAPause) {
  const SandboxHandle sandbox = Create();
  TaskSet exec;
  exec.Spawn(
      Discard(stack_.Request("POST", sandbox.path("/exec"),
                             ToJson(WithTimeout(Bash("sleep 987 & touch begun; wait"), 5s)))));
  sandbox.Sh("until [ -e begun ]; do sleep 0.1; done");
  const SandboxHandle fork = sandbox.Fork()[0];
  sandbox.Pause();
  for (const SandboxHandle& each : {fork, sandbox})
    EXPECT_EQ(
        each.Sh("while grep -qs '^sleep.98[7]' /proc/*/cmdline; do sleep 0.5; done; echo ended"),
        "ended\n");
}

TEST_F(Execs, TakeLittleMemoryHoweverMuchTheyPrint) {
  constexpr size_t kEach = 16_MiB;
  const SandboxHandle sandbox = Create();
  const auto peak_mib = [&](const char* member) {
    const pid_t pid = stack_.Members().at(member).pid;
    const size_t mib = std::stoul(ProcessStatus(pid, "VmHWM")) / 1024;
    WriteFile(Format("/proc/{}/clear_refs", pid), "5");
    return mib;
  };
  for (const char* member : {"worker-1", "api"}) peak_mib(member);
  const std::array before = {peak_mib("worker-1"), peak_mib("api")};

  JobSpec spec = Python(Format("import os\nfor fd in 1, 2: os.write(fd, b'x' * {})", kEach));
  spec.set_max_output_bytes(kEach);
  const auto print = [&]() -> Task<> {
    const auto result = FromJson<Result>(
        (co_await stack_.Request("POST", sandbox.path("/exec"), ToJson(spec))).body);
    EXPECT_EQ(result.stdout().size() + result.stderr().size(), 2 * kEach);
    EXPECT_FALSE(result.output_omitted());
  };
  Await(All(print(), print()));
  EXPECT_LT(peak_mib("worker-1"), before[0] + 16);
  EXPECT_LT(peak_mib("api"), before[1] + 16);
}

TEST_F(Execs, AndJobsReportTheirOwnUsage) {
  const JobSpec hungry =
      Python("import time\nheld = b'x' * (100 << 20)\nwhile time.process_time() < 1: pass");
  const SandboxHandle sandbox = Create();
  for (const Result& result : {stack_.Run(hungry), sandbox.Exec(hungry)}) {
    EXPECT_GT(result.usage().cpu_ms(), 200);
    EXPECT_THAT(result.usage().peak_memory_mib(), AllOf(testing::Gt(100), testing::Lt(140)));
  }
  for (const Result& result : {stack_.Run(Bash("sleep 1")), sandbox.Exec(Bash("sleep 1"))}) {
    EXPECT_THAT(result.usage().cpu_ms(),
                AllOf(testing::Gt(0), testing::Lt(result.timings().run_ms() - 500)));
    EXPECT_LT(result.usage().peak_memory_mib(), 20);
  }
}

TEST_F(Execs, ASandboxThatWorksIsNotIdleButOneThatOnlyWaitsIs) {
  const SandboxHandle sandbox = Create();
  sandbox.Spawn("timeout 5 sh -c 'while :; do :; done'; touch built; exec sleep 999");
  sandbox.Update(R"({"idleTimeoutMs": 1500})");
  ASSERT_TRUE(Becomes(sandbox, Sandbox::PAUSED));
  EXPECT_EQ(stack_.Http("GET", sandbox.path("/files/stat?path=built")).head.status, 200);
}

}  // namespace
}  // namespace bulkhead
