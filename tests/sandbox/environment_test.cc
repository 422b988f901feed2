#include "tests/sandbox/sandbox_test.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

class Environments : public SandboxTest {};

TEST_F(Environments, BaseHasTheTablesLocalesAndToolsThatProgramsExpect) {
  EXPECT_EQ(stack_
                .Run(Bash(R"(python3 -c 'import locale, socket
print(socket.getprotobyname("tcp"), socket.getaddrinfo("localhost", "https")[0][4][1])
print(locale.setlocale(locale.LC_ALL, "en_US.UTF-8"))'
hash mount make patch wget zip file rg && echo all)"))
                .stdout(),
            "6 443\nen_US.UTF-8\nall\n");
}

TEST_F(Environments, ModulesLoadWhenTheyAreFirstNeeded) {
  if (OnGvisor()) GTEST_SKIP() << "gVisor has no modules";
  EXPECT_EQ(Create().Sh(R"sh(set -e; grep -cE '^(bridge|fuse|loop|tun|veth) ' /proc/modules || true
    exec 3<>/dev/fuse; truncate -s 1M disk; sudo losetup /dev/loop0 disk
    printf '%s\n' 'link add br0 type bridge' 'link add v0 type veth' 'tuntap add t0 mode tun' | sudo ip -batch -
    sudo modprobe nft-expr-masq; grep -cE '^(bridge|fuse|loop|tun|veth|nf_nat) ' /proc/modules)sh"),
            "0\n6\n");
}

TEST_F(Environments, CommandsTakeASnapshotsNameSeveralSandboxesAUserAndATimeout) {
  const SandboxHandle one = Create();
  const SandboxHandle two = Create();
  for (const SandboxHandle& each : {one, two}) {
    each.Sh("echo $BULKHEAD_SANDBOX_ID >f");
    stack_.Cli({"sandbox", "snapshot", each.id(), "--name", "good"});
  }
  one.Sh("rm f");
  EXPECT_THAT(stack_.Cli({"sandbox", "diff", one.id(), "good"}).out, HasSubstr("/home/user/f"));
  EXPECT_TRUE(stack_.Cli({"sandbox", "rollback", one.id(), "good"}).status.ok());
  EXPECT_EQ(one.Sh("cat f"), one.id() + "\n");
  EXPECT_THAT(stack_.Cli({"sandbox", "delete-snapshot", "good"}).err,
              HasSubstr("several snapshots"));

  EXPECT_EQ(
      stack_.Cli({"sandbox", "exec", one.id(), "--user", "root", "--timeout", "60", "whoami"}).out,
      "root\n");
  EXPECT_EQ(stack_
                .Cli({"sandbox", "exec", one.id(), "--timeout", "2", "--", "sh", "-c",
                      "sleep 777 & wait"})
                .status.code,
            124);
  EXPECT_TRUE(Eventually([&] { return one.Sh("pgrep -cx sleep || true") == "0\n"; }));

  const ProcessOutput deleted = stack_.Cli({"sandbox", "delete", one.id(), "absent", two.id()});
  EXPECT_EQ(deleted.out, Format("{} DELETED\n{} DELETED\n", one.id(), two.id()));
  EXPECT_THAT(deleted.err, HasSubstr("absent"));
  EXPECT_EQ(deleted.status.code, 1);
}

TEST_F(Environments, RunNamesAllowOnlyToAJobThatFailedForWantOfANetwork) {
  const auto complaint = [&](const std::string& code) {
    return stack_.Cli({"run", "--lang", "bash", "-c", code}).err;
  };
  EXPECT_THAT(complaint("curl -s https://api.test"), HasSubstr("--allow"));
  if (!OnGvisor()) EXPECT_THAT(complaint("curl -s http://192.0.2.1"), HasSubstr("--allow"));
  EXPECT_EQ(complaint("curl -s https://api.test; true"), "");
  EXPECT_EQ(complaint("curl -s http://localhost:1"), "");
}

}  // namespace

}  // namespace bulkhead
