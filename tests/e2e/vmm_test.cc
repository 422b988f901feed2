// The choice of a VMM, and what its settings do.
#include <sys/stat.h>

#include <csignal>

#include "tests/e2e/stack_test.h"
#include "tests/support/sandbox_handle.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

class VmmChoices : public testing::Test {
 protected:
  // What doctor prints under this config, on one line.
  std::string Doctor(const std::string& config) {
    WriteFile(folder_ / "config.toml", config);
    Environment environment = CleanEnvironment();
    std::erase_if(environment,
                  [](const auto& entry) { return entry.first.starts_with("BULKHEAD"); });
    environment["PATH"] = Format("{}:{}", folder_.path().native(), environment["PATH"]);
    const ProcessOutput output =
        Await(Capture({.argv = {BULKHEAD_BINARY, "doctor", "--config", folder_ / "config.toml"},
                       .environment = environment}));
    ok_ = output.status.ok();
    return ReplaceAll(output.out, '\n' + std::string(20, ' '), " ");
  }

  TemporaryFolder folder_;
  bool ok_ = false;
};

TEST_F(VmmChoices, AnExplicitOneNeverFallsBack) {
  WriteFile(folder_ / "old", "#!/bin/sh\necho Firecracker v1.16.0", 0700);
  EXPECT_THAT(Doctor(Format("worker.vmm = 'firecracker'\nfirecracker.binary = '{}'",
                            (folder_ / "old").native())),
              AllOf(HasSubstr("1.16.0"), HasSubstr("too old"), HasSubstr("/releases")));
  EXPECT_FALSE(ok_);
  for (const auto& [config, complaint] :
       {std::pair{"firecracker.binary = '/absent'", "firecracker.binary is \"/absent\""},
        {"[worker]\nvmm = 'firecracker'\naccelerator = 'tcg'", "runs only with KVM"},
        {"[worker]\nrequire_kvm = true\naccelerator = 'tcg'", "require_kvm is set"},
        {"jail.cgroup = '/'", "not a cgroup"},
        {"gvisor.binary = '/absent'", "gvisor.binary names no program"},
        {"[worker]\nvmm = 'gvisor'\nrequire_microvm = true", "require_microvm is set"},
        {"worker.vmm = 'gvisor'\ngvisor.binary = '/bin/false'", "a trial of /bin/false failed"},
        {"jail.first_uid = 0", "jail.first_uid"}}) {
    EXPECT_THAT(Doctor(config), HasSubstr(complaint));
    EXPECT_FALSE(ok_) << config;
  }
}

TEST_F(VmmChoices, RequireKvmRefusesExactlyWhereVmsWouldBeEmulated) {
  const bool emulated = Doctor("worker.require_microvm = true").find("TCG") != std::string::npos;
  const std::string report = Doctor("worker.require_kvm = true");
  EXPECT_EQ(ok_, !emulated);
  EXPECT_THAT(report, HasSubstr(emulated ? "require_kvm is set, but" : "KVM, because"));
}

TEST_F(VmmChoices, ARunscOnThePathThatPassesItsTrialComesBeforeTheEmulator) {
  if (Doctor("worker.require_microvm = true").find("TCG") == std::string::npos)
    GTEST_SKIP() << "KVM works";
  WriteFile(folder_ / "runsc", "#!/bin/sh", 0755);
  EXPECT_THAT(Doctor(""), AllOf(HasSubstr("TCG"), HasSubstr("Use it with --vmm gvisor")));
  RemoveTree(folder_ / "runsc");
  std::filesystem::create_symlink(BulkheadBinary().parent_path() / "runsc", folder_ / "runsc");
  EXPECT_THAT(Doctor(""), HasSubstr("gVisor, on which a trial guest booted"));
  EXPECT_TRUE(ok_);
  for (const char* config : {"worker.vmm = 'qemu'", "worker.accelerator = 'tcg'"})
    EXPECT_THAT(Doctor(config), HasSubstr("TCG")) << config;
  EXPECT_THAT(Doctor("[worker]\nvmm = 'gvisor'\nrequire_kvm = true"),
              HasSubstr("There are none, because"));
}

TEST_F(VmmChoices, QemusFirmwareIsLookedForWhereQemuLooks) {
  WriteFile(folder_ / "qemu-system-x86_64",
            "#!/bin/sh\n[ $1 = -L ] && echo /absent || echo QEMU emulator version 10.0.0", 0700);
  EXPECT_THAT(Doctor("worker.accelerator = 'tcg'"), HasSubstr("finds no qboot.rom"));
  EXPECT_FALSE(ok_);
}

TEST(Up, NamesTheFasterVmmWhereVmsAreEmulated) {
  RunningStack stack({.arguments = {"--pool", "0"}});
  ASSERT_TRUE(Eventually([&] { return !stack.Pool().workers().empty(); }));
  if (stack.Pool().workers(0).accelerator() != "tcg") GTEST_SKIP() << "they are not emulated";
  EXPECT_TRUE(
      Eventually([&] { return stack.Logs().find("With --vmm gvisor") != std::string::npos; }));
}

TEST(DiskRates, HoldAGuestsWritesBack) {
  if (OnGvisor()) GTEST_SKIP() << "gVisor has no limit on them";
  RunningStack stack({.arguments = {"--pool", "0"}, .config = "worker.disk_mib_per_second = 1"});
  // A slow host only adds to the time, so this cannot fail by chance.
  const Result result = stack.Run(Bash("dd if=/dev/zero of=f bs=256K count=16 oflag=direct"));
  EXPECT_EQ(result.exit_code(), 0) << result.stderr();
  const std::string_view seconds = Cut(Trim(Split(result.stderr(), ',').at(2)), ' ').first;
  EXPECT_GT(std::stod(std::string(seconds)), 2) << result.stderr();
}

TEST(DataFolder, IsClosedToOtherUsersEvenIfItWasOpen) {
  RunningStack stack({.arguments = {"--pool", "0"}});
  stack.Stop(SIGTERM);
  ASSERT_EQ(chmod(stack.data_folder().c_str(), 0755), 0);
  stack.Start();
  EXPECT_EQ(std::filesystem::status(stack.data_folder()).permissions(),
            std::filesystem::perms::owner_all);
}

class OnFirecracker : public testing::Test {
 protected:
  void SetUp() override {
    if (TestSetting("VMM") != "firecracker") GTEST_SKIP() << "run by ./dev test --kvm";
  }
};

TEST_F(OnFirecracker, ForksShareOneMemoryFileAndTakeProcessesThatWereStartedAhead) {
  RunningStack stack({.arguments = {"--pool", "0"}});
  const auto source = SandboxHandle::Create(stack);
  source.Sh("echo before > /dev/shm/f");
  const auto forks = source.Fork(2);
  source.Pause();
  forks[0].Sh("echo changed > /dev/shm/f");
  EXPECT_EQ(forks[1].Sh("cat /dev/shm/f"), "before\n");

  ASSERT_TRUE(Eventually([&] { return stack.Vmms().size() == 2; }));
  const auto memory = [&](size_t i) {
    const Path vm = Format("/proc/{}/root/vm", stack.Vmms().at(i));
    return vm / (Exists(vm / "served") ? "served" : "template") / "memory";
  };
  EXPECT_TRUE(std::filesystem::equivalent(memory(0), memory(1)));
  HttpClient monitor(Url::Parse(stack.Members().at("worker-1").monitor_url, "http", 80).endpoint);
  EXPECT_THAT(Await(monitor.Fetch({"GET", "/metrics"})).body,
              HasSubstr(R"(bulkhead_vmm_spares_total{result="hit"})"));
}

TEST_F(OnFirecracker, ACpuTemplateHidesAFeatureFromGuests) {
  const TemporaryFolder folder;
  // Bit 23 of that register is POPCNT.
  WriteFile(folder / "cpu.json", R"({"cpuid_modifiers": [{"leaf": "0x1", "subleaf": "0x0",
    "flags": 0, "modifiers": [{"register": "ecx", "bitmap": "0bxxxxxxxx0xxxxxxxxxxxxxxxxxxxxxxx"}]}]})");
  RunningStack stack(
      {.arguments = {"--pool", "0"},
       .config = Format("firecracker.cpu_template = '{}'", (folder / "cpu.json").native())});
  EXPECT_THAT(ReadFile("/proc/cpuinfo"), HasSubstr(" popcnt"));
  EXPECT_THAT(stack.Run(Bash("cat /proc/cpuinfo")).stdout(),
              AllOf(HasSubstr(" sse2"), Not(HasSubstr(" popcnt"))));
}

TEST_F(OnFirecracker, ASandboxThatWasPausedUnderQemuStillResumes) {
  RunningStack stack(
      {.arguments = {"--pool", "0"}, .variables = {{"BULKHEAD_WORKER__VMM", "qemu"}}});
  const auto sandbox = SandboxHandle::Create(stack);
  sandbox.Sh("echo kept > /dev/shm/f");
  sandbox.Pause();
  stack.Stop(SIGTERM);
  stack.SetVariable("BULKHEAD_WORKER__VMM", "auto");
  stack.Start();
  EXPECT_TRUE(stack.RunsFirecracker());
  EXPECT_EQ(sandbox.Sh("cat /dev/shm/f"), "kept\n");
  sandbox.Pause();
  EXPECT_EQ(sandbox.Sh("cat /dev/shm/f"), "kept\n");
}

}  // namespace
}  // namespace bulkhead
