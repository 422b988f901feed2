// Sandboxes behind the gateway, and on a host whose disk is full: both need a namespace.
#include <sched.h>
#include <sys/mount.h>

#include "base/crypto.h"
#include "tests/egress/egress_test.h"
#include "tests/sandbox/sandbox_test.h"
#include "tests/support/test_host.h"
#include "tests/support/volume_handle.h"

namespace bulkhead {
namespace {

using SandboxNetwork = EgressTest;

constexpr const char* kAllowApi = R"({"egress": {"allow": [{"host": "api.test"}]}})";
constexpr const char* kAskApi =
    "curl -s -m 20 -o /dev/null -w '%{http_code}' http://api.test/ || true";

TEST_F(SandboxNetwork, ADownloadCompletesIntactThroughSnapshots) {
  const std::string body =
      RandomBytes(TestSetting("IN_EMULATED_HOST").empty() ? 50'000'000 : 3'000'000);
  Event snapshots_taken;
  origin_.handler = [&](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    const std::string response = MockOrigin::Response(body);
    co_await peer.stream.Write(std::string_view(response).substr(0, response.size() - 1));
    co_await snapshots_taken.Wait();
    co_await peer.stream.Write(std::string_view(response).substr(response.size() - 1));
  };
  const auto sandbox = SandboxHandle::Create(stack_, kAllowApi);
  const std::string curl = sandbox.Spawn("touch got; curl -sS -o got http://api.test/");
  const auto received = [&] {
    return sandbox.Call<FileInfo>("GET", "/files/stat?path=got").size();
  };
  ASSERT_TRUE(Eventually([&] { return !origin_.requests.empty() && received() > 0; }));
  for (int i = 0; i < 3; ++i) sandbox.Save();
  snapshots_taken.Set();
  EXPECT_THAT(sandbox.Fetch("GET", curl + "/output"), HasSubstr(R"("exitCode":0)"));
  EXPECT_TRUE(sandbox.Fetch("GET", "/files?path=got") == body);
  EXPECT_EQ(origin_.requests.size(), 1);
}

TEST_F(SandboxNetwork, APolicyChangesLiveAndNoRollbackBringsAGrantBack) {
  origin_.AnswerWith(MockOrigin::Response("ok"));
  const auto sandbox = SandboxHandle::Create(stack_);
  EXPECT_EQ(sandbox.Sh(kAskApi), "000");
  sandbox.Update(kAllowApi);
  EXPECT_EQ(sandbox.Sh(kAskApi), "200");
  const std::string while_allowed = sandbox.Save().id();
  sandbox.Pause();
  EXPECT_EQ(sandbox.Sh(kAskApi), "200");
  EXPECT_EQ(sandbox.Fork()[0].Sh(kAskApi), "200");

  sandbox.Update(R"({"egress": {"deny": [{"host": "other.test"}]}, "egressFields": ["deny"]})");
  EXPECT_EQ(sandbox.Sh(kAskApi), "200");
  sandbox.Update(R"({"egress": {"allow": [{"host": "other.test"}]}})");
  EXPECT_EQ(sandbox.Sh(kAskApi), "403");
  sandbox.RollBack(while_allowed);
  EXPECT_EQ(sandbox.Sh(kAskApi), "403");
  sandbox.Update(R"({"egress": {}})");
  sandbox.RollBack(while_allowed);
  EXPECT_NE(sandbox.Sh(kAskApi), "200");
  EXPECT_EQ(origin_.requests.size(), 4);
}

TEST_F(SandboxNetwork, TheTripwireFreezesASandboxOrAJobForInspection) {
  const std::string policy =
      R"({"allow": [{"host": "api.test"}], "tripwire": {"deniedDestinations": 1, "action": "FREEZE"}})";
  const char* probe = "echo evidence > f; curl -s http://denied.test/; sleep 99";
  origin_.AnswerWith(MockOrigin::Response("ok"));
  const auto sandbox = SandboxHandle::Create(stack_, R"({"egress": )" + policy + "}");
  sandbox.Spawn(probe);
  ASSERT_TRUE(Becomes(sandbox, Sandbox::PAUSED));
  EXPECT_TRUE(sandbox.Get().frozen());
  EXPECT_THAT(ErrorOf([&] { sandbox.Sh("true"); }), HasSubstr("the tripwire froze it"));
  EXPECT_EQ(sandbox.Snapshots().snapshots(0).kind(), Snapshot::FREEZE);
  sandbox.Resume();
  EXPECT_NE(sandbox.Sh(kAskApi), "200");
  sandbox.Update(kAllowApi);
  EXPECT_EQ(sandbox.Sh(kAskApi), "200");

  const Result result = stack_.Run(WithEgress(Bash(probe), policy));
  EXPECT_EQ(result.outcome(), Result::CANCELLED);
  EXPECT_EQ(stack_.Cli({"run", "--snapshot", result.snapshot_id(), "--exec", "cat", "f"}).out,
            "evidence\n");

  const VolumeHandle volume(stack_, "v");
  const JobSpec hasty = volume.In(Bash("echo caught > /v/f; curl -s http://denied.test/"));
  EXPECT_EQ(stack_.Run(WithEgress(hasty, policy)).outcome(), Result::CANCELLED);
  const JobSpec caught = volume.In(Bash(Format("cd /v; {}", probe)));
  const std::string frozen = stack_.Run(WithEgress(caught, policy)).snapshot_id();
  EXPECT_EQ(stack_.Cli({"run", "--snapshot", frozen, "--exec", "cat", "/v/f"}).out, "evidence\n");
  EXPECT_EQ(volume.Latest().entries(), 0);
}

struct OwnMounts {
  OwnMounts() {
    IsolateNetwork();  // Which also gives an ordinary user the right to mount.
    Checked(unshare(CLONE_NEWNS), "make a mount namespace");
    Checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "keep mounts private");
  }
};

class FullDisk : OwnMounts, public SandboxTest {};

TEST_F(FullDisk, FailsTheSnapshotAndLeavesTheSandboxRunning) {
  const Path packs = stack_.data_folder() / "blobs/chunks";
  MakeFolder(packs);
  ASSERT_EQ(mount("tmpfs", packs.c_str(), "tmpfs", 0, "size=64k"), 0);
  const SandboxHandle sandbox = Create();
  sandbox.Sh("head -c 1000000 /dev/urandom > f; cp f g");
  for (const char* action : {"/snapshots", "/pause", "/fork"}) {
    EXPECT_THAT(ErrorOf([&] { sandbox.Fetch("POST", action); }), HasSubstr("No space left"));
    EXPECT_EQ(sandbox.Get().state(), Sandbox::RUNNING);
    EXPECT_EQ(sandbox.Sh("echo alive"), "alive\n");
  }
  EXPECT_EQ(sandbox.Snapshots().snapshots_size(), 0);
  ASSERT_EQ(umount(packs.c_str()), 0);
  sandbox.Pause();
  EXPECT_EQ(sandbox.Sh("cmp f g && echo whole"), "whole\n");
}

}  // namespace
}  // namespace bulkhead
