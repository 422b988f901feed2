// What the kernel says of a live VMM.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <csignal>
#include <set>

#include "base/bytes.h"
#include "base/defer.h"
#include "tests/e2e/stack_test.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

Path ProcOf(pid_t pid) { return Format("/proc/{}", pid); }

std::set<std::string> NamesIn(const Path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

// The mount points, and whether each is writable.
std::map<std::string, bool> MountsOf(pid_t pid) {
  std::map<std::string, bool> mounts;
  const std::string table = ReadFile(ProcOf(pid) / "mountinfo");
  for (const std::string_view line : Split(Trim(table), '\n')) {
    const auto fields = Split(line, ' ');
    mounts[std::string(fields.at(4))] = fields.at(5).starts_with("rw");
  }
  return mounts;
}

Path CgroupOf(pid_t pid) {
  const std::string groups = ReadFile(ProcOf(pid) / "cgroup");
  return "/sys/fs/cgroup" + std::string(Trim(groups.substr(groups.find("0::") + 3)));
}

class Jail : public StackTest {
 protected:
  explicit Jail(std::vector<std::string> arguments = {"--pool", "1"})
      : StackTest({.arguments = std::move(arguments)}) {
    stack_.AwaitFullPool();
  }

  pid_t AnyVmm() const { return stack_.Vmms().at(0); }
  bool Admits(std::string_view gap) const { return stack_.Logs().find(gap) != std::string::npos; }
  bool HasOwnUsers() const { return geteuid() == 0 && !Admits("lacks CAP_"); }
  bool UsesFirecrackersJailer() const {
    return stack_.RunsFirecracker() && HasOwnUsers() && !Admits("without its jailer");
  }
};

TEST_F(Jail, LeavesAVmmNoPrivilegeAndNoNetwork) {
  const pid_t pid = AnyVmm();
  // A Firecracker that was built against glibc has none.
  const bool filtered = !Admits("without a seccomp filter");
  EXPECT_TRUE(filtered || TestSetting("OFFICIAL_RELEASE").empty());
  for (const std::string& name : NamesIn(ProcOf(pid) / "task")) {
    const pid_t thread = ParseNumber<pid_t>(name).value();
    if (ProcessStatus(thread, "Name").starts_with("kvm-")) continue;  // The kernel's own.
    for (const char* set : {"CapEff", "CapPrm", "CapInh", "CapAmb"})
      EXPECT_EQ(ProcessStatus(thread, set), "0000000000000000") << set;
    EXPECT_EQ(ProcessStatus(thread, "NoNewPrivs"), "1");
    EXPECT_EQ(
        ProcessStatus(thread, "Seccomp_filters") != ProcessStatus(getpid(), "Seccomp_filters"),
        filtered);
    if (filtered) EXPECT_EQ(ProcessStatus(thread, "Seccomp"), "2");
  }
  std::vector<std::string> kinds = {"ipc", "mnt", "net", "pid", "uts"};
  if (!HasOwnUsers()) kinds.emplace_back("user");
  for (const std::string& kind : kinds)
    EXPECT_NE(fs::read_symlink(ProcOf(pid) / "ns" / kind),
              fs::read_symlink("/proc/self/ns/" + kind));
  const std::string interfaces = ReadFile(ProcOf(pid) / "net/dev");
  EXPECT_THAT(interfaces, AllOf(HasSubstr("lo:"), Not(HasSubstr("eth"))));
  EXPECT_EQ(ReadFile(ProcOf(pid) / "environ").find("BULKHEAD"), std::string::npos);
  EXPECT_EQ(ReadFile(ProcOf(pid) / "smaps").find(" mg "), std::string::npos) << "it may be merged";
}

TEST_F(Jail, HoldsOnlyItsVmsFilesAndNoWayToWriteTheTemplate) {
  if (OnGvisor()) GTEST_SKIP() << "gVisor is given descriptors, not mounts";
  const pid_t pid = AnyVmm();
  const Path root = ProcOf(pid) / "root";
  std::set<std::string> writable;
  for (const auto& [point, can_write] : MountsOf(pid)) {
    EXPECT_THAT(point, Not(testing::AnyOf(StartsWith("/etc"), StartsWith("/sys"))));
    if (can_write && !point.starts_with("/proc") && !point.starts_with("/dev/"))
      writable.insert(point);
  }
  for (const char* folder : {"keys", "installation.json", "workers"})
    EXPECT_FALSE(Exists(root / stack_.data_folder().relative_path() / folder));
  auto in_vm = NamesIn(root / "vm");
  if (writable.erase("/vm/served") > 0) {  // On a host with FUSE.
    EXPECT_NE(ErrorOf([&] { WriteFile(root / "vm/served/new", "x"); }), "no error");
    EXPECT_FALSE(Exists(root / "vm/served/disk"));  // A job's is a plain file.
    in_vm.erase(std::ranges::find(in_vm, "served"));
  }

  if (!stack_.RunsFirecracker()) {
    EXPECT_THAT(NamesIn(root), ElementsAre("dev", "firmware", "lib", "lib64", "proc", "usr", "vm"));
    EXPECT_THAT(in_vm, ElementsAre("disk", "preload", "root"));
    EXPECT_THAT(writable, ElementsAre("/vm/disk"));
    int memories = 0;
    for (const auto& descriptor : fs::directory_iterator(ProcOf(pid) / "fd")) {
      if (!fs::is_regular_file(descriptor) || fs::file_size(descriptor) != 512_MiB) continue;
      EXPECT_THAT(ErrorOf([&] { WriteAll(OpenFile(descriptor, O_RDWR).get(), "x"); }),
                  HasSubstr("not permitted"));
      ++memories;
    }
    EXPECT_GT(memories, 0);
    return;
  }
  if (UsesFirecrackersJailer()) {
    EXPECT_THAT(NamesIn(root), ElementsAre("dev", StartsWith("firecracker"),
                                           testing::EndsWith(".pid"), "run", "vm"));
    EXPECT_EQ(writable.erase("/"), 1);
  }
  EXPECT_THAT(writable, ElementsAre("/vm/own", "/vm/run"));
  EXPECT_THAT(in_vm, ElementsAre("own", "root", "run", "template"));
  EXPECT_THAT(NamesIn(root / "vm/own"), ElementsAre("disk"));
  EXPECT_THAT(NamesIn(root / "vm/template"), ElementsAre("memory"));
  EXPECT_THAT(ErrorOf([&] { OpenFile(root / "vm/template/memory", O_RDWR); }),
              HasSubstr("Read-only"));
}

TEST_F(Jail, ARestartedWorkerClearsWhatACrashedOneLeft) {
  const pid_t vmm = AnyVmm();
  const Path worker = stack_.data_folder() / "workers/worker-1";
  std::vector<Path> left = {fs::directory_iterator(worker / "vms")->path(),
                            fs::directory_iterator(worker / "jails")->path(), ProcOf(vmm)};
  if (!TestSetting("CGROUP").empty()) left.push_back(CgroupOf(vmm).parent_path());
  ASSERT_EQ(kill(stack_.Members().at("worker-1").pid, SIGKILL), 0);
  for (const Path& each : left) EXPECT_TRUE(Eventually([&] { return !Exists(each); })) << each;
}

class JailsOfTwoWorkers : public Jail {
 protected:
  JailsOfTwoWorkers() : Jail({"--workers", "2", "--pool", "3"}) {}
};

TEST_F(JailsOfTwoWorkers, ShareNoUserUnderRootAndOtherwiseSaySo) {
  ASSERT_TRUE(Eventually([&] { return stack_.Vmms().size() == 3; }));
  std::set<std::string> users;
  for (const pid_t pid : stack_.Vmms()) users.insert(ProcessStatus(pid, "Uid"));
  if (!HasOwnUsers()) {
    EXPECT_THAT(users, ElementsAre(ProcessStatus(getpid(), "Uid")));
    EXPECT_TRUE(Admits("user id on the host"));
    return;
  }
  EXPECT_EQ(users.size(), 3);
  for (const pid_t pid : stack_.Vmms()) {
    const std::string user(Cut(ProcessStatus(pid, "Uid"), '\t').first);
    EXPECT_GE(std::stoul(user), 1'900'000'000);
    if (!OnGvisor()) {
      struct stat disk{};
      const Path own =
          ProcOf(pid) / (stack_.RunsFirecracker() ? "root/vm/own/disk" : "root/vm/disk");
      ASSERT_EQ(stat(own.c_str(), &disk), 0);
      EXPECT_EQ(std::to_string(disk.st_uid), user);
      EXPECT_EQ(disk.st_mode & 0077, 0);
    }

    for (const char* ids : {"Uid", "Gid"})
      EXPECT_EQ(ProcessStatus(pid, ids), Format("{0}\t{0}\t{0}\t{0}", user));
    EXPECT_THAT(Split(ProcessStatus(pid, "Groups"), ' '), Not(testing::Contains("0")));
  }
}

class JailInACgroup : public testing::Test {
 protected:
  void SetUp() override {
    if (delegated_.empty()) GTEST_SKIP() << "BULKHEAD_TEST_CGROUP names no delegated cgroup";
  }

  const Path delegated_ = TestSetting("CGROUP");
};

TEST_F(JailInACgroup, LimitsMemoryCpuAndProcessesUntilTheVmHasGone) {
  RunningStack stack({.config = "jail.max_processes = 99"});
  stack.AwaitFullPool();
  const Path group = CgroupOf(stack.Vmms().at(0));
  EXPECT_EQ(group.parent_path().parent_path(), delegated_);
  EXPECT_EQ(ReadFile(group / "pids.max"), OnGvisor() ? "8291\n" : "99\n");
  EXPECT_EQ(ReadFile(group / "cpu.max"), "150000 100000\n");
  EXPECT_THAT(ParseNumber<uint64_t>(Trim(ReadFile(group / "memory.max"))).value(),
              AllOf(testing::Gt(512_MiB), testing::Lt(4096_MiB)));
  // The limit leaves room for a guest that uses its memory.
  const JobSpec greedy = Python("print(len(b'x' * (350 << 20)) >> 20)");
  const Result result = stack.Run(WithTimeout(greedy, Patiently(60s)));
  EXPECT_EQ(result.stdout(), "350\n") << ToJson(result);
  EXPECT_TRUE(Eventually([&] { return !Exists(group); }));
}

TEST_F(JailInACgroup, UsesItsOwnOnlyIfThatIsMarkedAsDelegated) {
  WriteFile(delegated_ / "cgroup.subtree_control", "+cpu +memory +pids");
  const Path unit = delegated_ / Format("unit-{}", getpid());
  MakeFolder(unit);
  const Defer remove([&] {
    EXPECT_TRUE(Eventually([&] {
      rmdir((unit / "roles").c_str());
      return rmdir(unit.c_str()) == 0;
    }));
  });
  const Fd members = OpenFile(unit / "cgroup.procs", O_WRONLY);
  Command doctor{.argv = {BULKHEAD_BINARY, "doctor"},
                 .environment = CleanEnvironment(),
                 .control_group = members.get()};
  doctor.environment.erase("BULKHEAD_JAIL__CGROUP");
  EXPECT_THAT(Await(Capture(doctor)).out, HasSubstr("No cgroup limits"));
  EXPECT_FALSE(Exists(unit / "roles"));
  ASSERT_EQ(setxattr(unit.c_str(), "user.delegate", "1", 1, 0), 0);
  EXPECT_THAT(Await(Capture(doctor)).out,
              AllOf(HasSubstr("jail"), Not(HasSubstr("No cgroup limits"))));
  EXPECT_TRUE(Exists(unit / "roles"));
}

}  // namespace
}  // namespace bulkhead
