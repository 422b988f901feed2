// What every backend must do. Each test runs on a microVM and on gVisor.
#include "base/crypto.h"
#include "tests/egress/egress_test.h"
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

struct StackOfOneKind : MockInternet {
  using MockInternet::origin_;

  explicit StackOfOneKind(std::string kind) : backend(std::move(kind)), stack(Setup()) {}

  StackSetup Setup() const {
    StackSetup setup =
        On(backend, SetupWith("[worker]\nimprints = false\nvm_memory_mib = 256\nvm_disk_mib = 64"));
    setup.arguments[1] = "1";  // The pool.
    return setup;
  }

  std::string backend;
  RunningStack stack;
};

class Contract : public testing::TestWithParam<std::string> {
 protected:
  static void TearDownTestSuite() { shared_.reset(); }
  void TearDown() override {
    if (HasFailure()) std::fputs(stack_.Logs().c_str(), stderr);
  }

  static RunningStack& StackOn(const std::string& backend) {
    if (!shared_ || shared_->backend != backend) shared_.emplace(backend);
    return shared_->stack;
  }

  inline static std::optional<StackOfOneKind> shared_;
  RunningStack& stack_ = StackOn(GetParam());
  const std::string vmm_ = stack_.Pool().workers(0).vmm();
};

TEST_P(Contract, AJobGetsASlotWithItsFilesAndInputAndSaysWhatItRanOn) {
  stack_.AwaitFullPool();
  JobSpec spec = Python(R"(import os, sys
print(open("in").read(), sys.stdin.read(), os.getuid(), os.cpu_count(), flush=True)
os.system("sudo id -u; echo made > out")
sys.exit(3))");
  AddFile(spec, "in", "file");
  spec.set_stdin("input");
  spec.add_collect("out");
  const Result result = stack_.Run(spec);
  EXPECT_EQ(result.stdout(), "file input 1000 1\n0\n") << result.stderr();
  EXPECT_EQ(result.exit_code(), 3);
  EXPECT_EQ(result.files().at(0).base64(), "made\n");
  EXPECT_TRUE(result.timings().pool_hit());
  EXPECT_GT(result.usage().peak_memory_mib(), 0);
  EXPECT_EQ(result.vmm(), vmm_);
  EXPECT_EQ(vmm_ == "gvisor", GetParam() == "gvisor");
}

TEST_P(Contract, AMachineKeepsToItsMemoryAndDiskAndOutlivesAProgramThatDoesNot) {
  const auto sandbox = SandboxHandle::Create(stack_);
  EXPECT_EQ(sandbox.Exec(Python("held = []\nwhile True: held.append(b'x' * 10_000_000)")).outcome(),
            Result::OUT_OF_MEMORY);
  EXPECT_THAT(sandbox.Exec(Bash("cat /dev/zero > big")).stderr(), HasSubstr("No space left"));
  EXPECT_THAT(std::stoi(sandbox.Sh("du -m big; rm big")), AllOf(testing::Gt(50), testing::Le(64)));
  EXPECT_EQ(sandbox.Exec(WithTimeout(Bash("setsid sleep 987 & wait"), 500ms)).outcome(),
            Result::TIMED_OUT);
  EXPECT_EQ(sandbox.Sh("grep -ls '^sleep.98[7]' /proc/*/cmdline; true"), "");
}

TEST_P(Contract, TheOnlyWayOutIsTheGatewayBeforeAndAfterARestore) {
  ASSERT_TRUE(stack_.Cli({"secret", "set", "token", "--host", "api.test"}, "hidden\n").status.ok());
  const auto sandbox = SandboxHandle::Create(
      stack_, R"({"egress": {"allow": [{"host": "api.test", "secret": "token"}]}})");
  const std::string fetch =
      "curl -s https://api.test/; curl -so /dev/null -w ' %{http_code}' http://other.test/";
  EXPECT_EQ(sandbox.Sh(fetch), "hello 403");
  sandbox.Pause();
  EXPECT_EQ(sandbox.Sh(fetch), "hello 403");
  EXPECT_EQ(shared_->origin_.requests.back().header("Authorization"), "Bearer hidden");
  EXPECT_EQ(sandbox.Sh("sed -n 's/:.*//p' /proc/net/dev | xargs"), "lo\n");
}

TEST_P(Contract, ProcessesPortsTerminalsAndCellsGoOnInForksAndRollbacks) {
  const auto sandbox = SandboxHandle::Create(stack_);
  EXPECT_EQ(sandbox.Get().vmm(), vmm_);
  sandbox.Fetch("PUT", "/files?path=note", "first");
  sandbox.Spawn("exec python3 -m http.server 8000");
  sandbox.Fetch("POST", "/cells", R"({"language": "bash", "code": "fruit=plum"})");
  sandbox.Sh("until curl -s localhost:8000; do sleep 0.1; done");
  sandbox.Sh("echo old > mapped; echo same > kept");
  const Snapshot first = sandbox.Save();

  sandbox.Fetch("PUT", "/files?path=note", "second");
  sandbox.Sh(R"(python3 -c 'import mmap; mmap.mmap(0, 3)[:] = b"new"' <> mapped)");
  sandbox.Sh("head -c 1M /dev/urandom > new; sudo rm /etc/issue");
  const std::string diff = sandbox.Fetch("GET", "/diff?snapshotId=" + first.id());
  EXPECT_THAT(diff, AllOf(HasSubstr(R"("/home/user/note","kind":"MODIFIED")"),
                          HasSubstr(R"("/home/user/mapped","kind":"MODIFIED")"),
                          Not(HasSubstr("/home/user/kept")),
                          HasSubstr(R"("/home/user/new","kind":"ADDED")"),
                          HasSubstr(R"("/etc/issue","kind":"REMOVED")")));
  EXPECT_THAT(sandbox.Save().stored_bytes(),
              AllOf(testing::Gt(1_MiB), testing::Lt(first.stored_bytes())));

  const SandboxHandle fork = sandbox.Fork().at(0);
  sandbox.RollBack(first.id());
  EXPECT_EQ(fork.Fetch("GET", "/ports/8000/note"), "second");
  EXPECT_EQ(sandbox.Fetch("GET", "/ports/8000/note"), "first");
  EXPECT_THAT(fork.Fetch("POST", "/cells", R"({"language": "bash", "code": "echo $fruit"})"),
              HasSubstr("plum"));
  const std::string random = "od -N16 -x /dev/urandom";
  EXPECT_NE(fork.Sh(random), sandbox.Sh(random));
  const auto terminal = fork.Call<ProcessInfo>(
      "POST", "/processes", R"({"command": ["stty", "size"], "pty": {"columns": 99, "rows": 33}})");
  EXPECT_THAT(fork.Fetch("GET", Format("/processes/{}/output", terminal.id())), HasSubstr("33 99"));
}

TEST_P(Contract, ADiffShowsNothingThatTheSnapshotsProgramsDoInItsCopy) {
  const auto sandbox = SandboxHandle::Create(stack_);
  // It takes files away once a survey has begun, which then opens /home.
  sandbox.Sh(R"(mkdir d; cd d; seq 3000 | xargs touch; cat > /tmp/remove.py <<'END'
import ctypes, os
libc, IN_OPEN = ctypes.CDLL(None), 0x20
notices = libc.inotify_init()
libc.inotify_add_watch(notices, b"/home", IN_OPEN)
open("/tmp/begun", "w").close()
os.read(notices, 4096)
for name in range(1, 3001): os.remove(str(name))
END
python3 /tmp/remove.py > /dev/null 2>&1 & echo $! > /tmp/pid
until [ -e /tmp/begun ]; do sleep 0.1; done)");
  const Snapshot snapshot = sandbox.Save();
  sandbox.Sh("kill -9 $(cat /tmp/pid); touch .bulkhead-notes");
  EXPECT_THAT(sandbox.Call<FileChangeList>("GET", "/diff?snapshotId=" + snapshot.id()).changes(),
              ElementsAre(testing::Property(&FileChange::path, "/home/user/.bulkhead-notes")));
}

// All that a layer has to carry, made by root.
constexpr const char* kMakeFiles =
    "mkdir /t; cd /t; echo one > a; ln a hard; ln -s a soft; chown 7:8 a; chmod 4750 a; touch -d "
    "@1000000000 a; "
    "mkfifo pipe; truncate -s 20M holes; echo é > 'é é'; python3 -c \"import os; "
    "os.setxattr('holes', 'user.k', b'v')\"; "
    "rm /etc/issue; rm -r /etc/skel; mkdir /etc/skel; touch /etc/skel/own; mv /etc/profile.d "
    "/etc/gone; "
    "mv /usr/share/common-licenses /t/moved";
constexpr const char* kShowFiles =
    "cd /t; stat -c '%h %u %g %a %Y' hard; readlink soft; sudo cat a 'é é'; stat -c '%F %s' pipe "
    "holes; "
    "python3 -c \"import os; print(os.getxattr('holes', 'user.k'))\"; ls -A /etc/skel; ls "
    "moved/MPL-2.0; "
    "ls -d /etc/issue /usr/share/common-licenses 2>/dev/null; true";
constexpr const char* kFilesShown =
    "2 7 8 4750 1000000000\na\none\né\nfifo 0\nregular file 20971520\nb'v'\nown\nmoved/MPL-2.0\n";

TEST_P(Contract, ARebootKeepsEveryKindOfFileAndGivesTheNewSize) {
  const auto sandbox = SandboxHandle::Create(stack_);
  sandbox.Sh("sudo sh -ec " + ShellQuote(kMakeFiles));
  const std::string process = sandbox.Spawn("sleep 999");
  sandbox.Update(R"({"vcpus": 2, "diskMib": 1024, "reboot": true})");
  EXPECT_EQ(sandbox.Sh(kShowFiles), kFilesShown);
  EXPECT_EQ(sandbox.Sh("nproc; df -BG --output=size . | tail -1 | xargs"), "2\n1G\n");
  EXPECT_EQ(stack_.Http("GET", sandbox.path(process)).head.status, 404);
}

TEST_P(Contract, ATemplateThatItBuildsRunsOnTheOtherBackendAndHoldsNothingDeleted) {
  const std::string deleted = RandomHex(16);
  const std::string kept = RandomHex(16);
  WriteFile(stack_.work_folder() / "key", deleted);
  WriteFile(
      stack_.work_folder() / "Dockerfile",
      Format("FROM base\nCOPY key /key\nRUN {}\nRUN rm /key; echo {} > /kept\n", kMakeFiles, kept));
  const ProcessOutput build = stack_.Cli({"template", "build", "kit"});
  ASSERT_TRUE(build.status.ok()) << build.err;
  std::string layers;
  for (const Path& file :
       std::filesystem::directory_iterator(stack_.data_folder() / "workers/worker-1/templates"))
    layers += ReadFile(file);
  EXPECT_NE(layers.find(kept), layers.npos);
  EXPECT_EQ(layers.find(deleted), layers.npos);

  // The stack's last test.
  stack_.Stop(SIGTERM);
  for (const auto& [name, value] : On(GetParam() == "gvisor" ? "microvm" : "gvisor").variables)
    stack_.SetVariable(name, value);
  stack_.Start();
  JobSpec spec = Bash(kShowFiles);
  spec.set_template_("kit");
  const Result result = stack_.Run(spec);
  EXPECT_EQ(result.stdout(), kFilesShown) << result.stderr();
  EXPECT_NE(result.vmm(), vmm_);
}

INSTANTIATE_TEST_SUITE_P(Backends, Contract, testing::Values("microvm", "gvisor"),
                         [](const auto& backend) { return backend.param; });

}  // namespace
}  // namespace bulkhead
