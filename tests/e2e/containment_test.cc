// A guest that misbehaves, and the jail around its VMM.
#include <fcntl.h>
#include <sys/statvfs.h>

#include <set>

#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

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
  const char* wreck_agent = R"sh(sudo kill -9 1; echo before; sudo python3 -c "
import ctypes, os
ATTACH, POKE_REGISTER, DETACH, INSTRUCTION_POINTER = 16, 6, 17, 16 * 8
ptrace = ctypes.CDLL(None).ptrace
ptrace(ATTACH, 1, 0, 0); os.waitpid(1, 0)
ptrace(POKE_REGISTER, 1, INSTRUCTION_POINTER, 0); ptrace(DETACH, 1, 0, 0)"; sleep 60)sh";
  const char* power_off = "echo before; echo o | sudo tee /proc/sysrq-trigger >&2; sleep 60";
  for (const char* script : {wreck_agent, power_off}) {
    const Result result = RunBesideABystander(Bash(script));
    EXPECT_EQ(result.outcome(), Result::LOST) << result.stderr();
    EXPECT_EQ(result.error(), "the guest shut down");
    EXPECT_EQ(result.stdout(), "before\n");
  }
}

TEST_F(Containment, AHaltedGuestEndsAtItsDeadline) {
  const JobSpec halt =
      Bash(R"sh(sudo python3 -c "import ctypes; ctypes.CDLL(None).reboot(0xcdef0123)")sh");
  EXPECT_EQ(RunBesideABystander(WithTimeout(halt, 6s)).outcome(), Result::TIMED_OUT);
}

TEST_F(Containment, TheVmmHasOnlyItsOwnFilesAndNoPrivilegeOrNetwork) {
  stack_.AwaitFullPool();
  ASSERT_EQ(stack_.Vmms().size(), 1);
  const pid_t pid = stack_.Vmms()[0];
  const Path process = Format("/proc/{}", pid);

  EXPECT_EQ(ProcessStatus(pid, "CapEff"), "0000000000000000");
  EXPECT_EQ(ProcessStatus(pid, "NoNewPrivs"), "1");
  EXPECT_EQ(ProcessStatus(pid, "Seccomp"), "2");
  for (const char* kind : {"ipc", "mnt", "net", "pid", "user", "uts"}) {
    EXPECT_NE(fs::read_symlink(process / "ns" / kind),
              fs::read_symlink(Path("/proc/self/ns") / kind));
  }
  EXPECT_THAT(ReadFile(process / "environ"), Not(HasSubstr("BULKHEAD")));

  const auto names = [&](const Path& folder) {
    std::set<std::string> found;
    for (const auto& entry : fs::directory_iterator(process / "root" / folder))
      found.insert(entry.path().filename());
    return found;
  };
  EXPECT_THAT(names("."), ElementsAre("dev", "firmware", "lib", "lib64", "proc", "usr", "vm"));
  EXPECT_THAT(names("vm"), ElementsAre("disk", "root"));
  for (const char* file : {"", "vm/root", "usr/lib", "firmware"}) {
    struct statvfs mount{};
    ASSERT_EQ(statvfs((process / "root" / file).c_str(), &mount), 0);
    EXPECT_TRUE(mount.f_flag & ST_RDONLY) << file;
  }
}

TEST_F(Containment, TheVmmCannotWriteTheTemplatesMemory) {
  stack_.AwaitFullPool();
  int checked = 0;
  for (const auto& descriptor :
       fs::directory_iterator(Format("/proc/{}/fd", stack_.Vmms().at(0)))) {
    if (!fs::is_regular_file(descriptor) || fs::file_size(descriptor) != 512 << 20) continue;
    EXPECT_THAT(ErrorOf([&] { WriteAll(OpenFile(descriptor, O_RDWR).get(), "x"); }),
                HasSubstr("not permitted"));
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace bulkhead
