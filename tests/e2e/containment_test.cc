// A guest that misbehaves.
#include "tests/e2e/stack_test.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

class Containment : public StackTest {
 protected:
  Containment() : StackTest({.config = "worker.vm_disk_mib = 64"}) {}

  // Runs it beside a job that has to be unharmed.
  Result RunBesideABystander(const JobSpec& spec) {
    const std::string id = stack_.Submit(spec).id();
    EXPECT_EQ(stack_.Run(Bash("sleep 1; echo fine")).stdout(), "fine\n");
    const Job job = stack_.Get(id, 60);
    EXPECT_EQ(job.state(), Job::FINISHED);
    EXPECT_EQ(job.attempts(), 1);
    EXPECT_EQ(stack_.Run(Python("print('after')")).stdout(), "after\n");
    return job.result();
  }
};

TEST_F(Containment, AForkBombEndsAtItsDeadline) {
  const JobSpec bomb =
      WithTimeout(Bash("exec 2>&-; bomb() { bomb | bomb & }; bomb; while :; do :; done"), 4s);
  EXPECT_EQ(RunBesideABystander(bomb).outcome(), Result::TIMED_OUT);
}

TEST_F(Containment, AFullDiskIsTheJobsOwnError) {
  const Result result = RunBesideABystander(Bash("cat /dev/zero > big"));
  EXPECT_EQ(result.exit_code(), 1);
  EXPECT_THAT(result.stderr(), HasSubstr("No space left"));
}

TEST_F(Containment, AGuestThatLosesItsAgentOrPowersOffIsLostAndNotRerun) {
  // PID 1 ignores SIGKILL from its own guest, so root has to wreck it with ptrace.
  const std::string wreck_agent = R"sh(sudo kill -9 1; echo before; sudo python3 -c "
import ctypes, os
ATTACH, POKE_REGISTER, DETACH, INSTRUCTION_POINTER = 16, 6, 17, 16 * 8
ptrace = ctypes.CDLL(None).ptrace
ptrace(ATTACH, 1, 0, 0); os.waitpid(1, 0)
ptrace(POKE_REGISTER, 1, INSTRUCTION_POINTER, 0); ptrace(DETACH, 1, 0, 0)"; sleep 60)sh";
  const std::string power_off = Format("echo before; {}; sleep 60", stack_.ShutDownCommand());
  for (const std::string& script : {OnGvisor() ? power_off : wreck_agent, power_off}) {
    const Result result = RunBesideABystander(Bash(script));
    EXPECT_EQ(result.outcome(), Result::LOST) << result.stderr();
    EXPECT_EQ(result.error(), "the guest shut down");
    EXPECT_EQ(result.stdout(), "before\n");
  }
}

TEST_F(Containment, AHaltedGuestEndsAtItsDeadline) {
  if (OnGvisor()) GTEST_SKIP() << "gVisor cannot be halted";
  const JobSpec halt =
      Bash(R"sh(sudo python3 -c "import ctypes; ctypes.CDLL(None).reboot(0xcdef0123)")sh");
  EXPECT_EQ(RunBesideABystander(WithTimeout(halt, 6s)).outcome(), Result::TIMED_OUT);
}

}  // namespace
}  // namespace bulkhead
