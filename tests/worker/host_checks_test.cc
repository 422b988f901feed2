#include "worker/backends/jail/host_checks.h"

#include <sys/stat.h>

#include "tests/support/async.h"

namespace bulkhead {
namespace {

class HostChecks : public testing::Test {
 protected:
  void Set(const Path& file, const std::string& value) {
    MakeFolder((root_ / file).parent_path());
    WriteFile(root_ / file, value + '\n');
  }

  TemporaryFolder root_;
};

TEST_F(HostChecks, EachDepartureFromFirecrackersAdviceIsNamed) {
  EXPECT_THAT(HostCautions(root_.path()), IsEmpty());
  Set("proc/sys/kernel/osrelease", "6.1.0-37-amd64");
  Set("sys/module/kvm/parameters/nx_huge_pages", "N");
  Set("proc/mounts", "cgroup2 /sys/fs/cgroup cgroup2 rw,favordynmods 0 0");
  struct Row {
    const char *file, *bad, *good, *named;
  };
  for (const auto& [file, bad, good, named] :
       std::vector<Row>{{"sys/devices/system/cpu/smt/active", "1", "0", "nosmt"},
                        {"sys/kernel/mm/ksm/run", "1", "2", "samepage"},
                        {"proc/swaps", "Filename Type\n/swap.img file",
                         "Filename Type\n/dev/zram0 partition", "Swap is on"},
                        {"sys/devices/system/cpu/vulnerabilities/mds", "Vulnerable: no microcode",
                         "Mitigation: Clear CPU buffers; SMT vulnerable", "vulnerable to mds"},
                        {"proc/mounts", "cgroup2 /sys/fs/cgroup cgroup2 rw 0 0", "favordynmods",
                         "6.1 is slow"}}) {
    Set(file, bad);
    EXPECT_THAT(HostCautions(root_.path()), ElementsAre(HasSubstr(named)));
    Set(file, good);
    EXPECT_THAT(HostCautions(root_.path()), IsEmpty()) << file;
  }
}

TEST_F(HostChecks, TheSettingThatForbidsUserNamespacesIsNamed) {
  Set("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0");
  EXPECT_THAT(WhyNoUserNamespace(root_.path()), StartsWith("In a container"));
  Set("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1");
  EXPECT_THAT(WhyNoUserNamespace(root_.path()),
              AllOf(StartsWith("AppArmor"), HasSubstr("profile"), HasSubstr("/worker_tests")));
  Set("proc/sys/kernel/unprivileged_userns_clone", "0");
  EXPECT_THAT(WhyNoUserNamespace(root_.path()), HasSubstr("unprivileged_userns_clone is 0"));
  Set("proc/sys/user/max_user_namespaces", "0");
  EXPECT_THAT(WhyNoUserNamespace(root_.path()), HasSubstr("max_user_namespaces is 0"));
}

TEST_F(HostChecks, AKernelKeepsItsSeriesThroughUpdates) {
  for (const auto& [release, series] :
       {std::pair{"6.1.0-37-amd64", "6.1"}, {"6.12.43+deb13-amd64", "6.12"}, {"7.0-rc1", "7.0"}}) {
    Set("proc/sys/kernel/osrelease", release);
    EXPECT_EQ(HostKernelSeries(root_.path()), series);
  }
}

TEST_F(HostChecks, AProgramIsReplaceableThroughAnyFolderThatOthersMayWrite) {
  EXPECT_EQ(ReplaceableThrough("/usr/bin/true"), std::nullopt);
  Set("bin/jailer", "");
  ASSERT_EQ(chmod(root_.path().c_str(), 0777), 0);
  const auto weak = ReplaceableThrough(root_ / "bin/jailer");
  EXPECT_THAT(root_.path().native(), StartsWith(weak.value_or("none").native()));
}

}  // namespace
}  // namespace bulkhead
