#include "warmpool/search.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

bool WaitsForQuota(const SandboxRecord* sandbox) {
  VmPurpose purpose{.tenant = "t", .pinned_template = "base", .sandbox = sandbox};
  purpose.quota.set_max_vms(1);
  const VmWanted wanted = WantedFor(purpose);
  EXPECT_EQ(wanted.tenant.empty(), wanted.quota.max_vms() == 0);
  return wanted.tenant == "t";
}

TEST(WantedFor, OnlyASandboxThatRunsOrMovesIsExemptFromTheQuota) {
  const SandboxRecord paused;
  SandboxRecord moving;
  moving.set_resume_wanted(true);
  SandboxRecord running;
  running.mutable_worker()->set_name("w");
  EXPECT_TRUE(WaitsForQuota(nullptr));
  EXPECT_TRUE(WaitsForQuota(&paused));
  EXPECT_FALSE(WaitsForQuota(&moving));
  EXPECT_FALSE(WaitsForQuota(&running));
}

TEST(WantedFor, ASnapshotsNeedsReplaceTheTemplates) {
  SnapshotRecord snapshot;
  snapshot.set_made_on("w");
  snapshot.mutable_needs()->set_template_("web@1");
  snapshot.mutable_needs()->set_memory_mib(1024);
  snapshot.mutable_needs()->set_vmm("qemu 7");
  const VmWanted wanted =
      WantedFor({.pinned_template = "base", .memory_mib = 512, .snapshot = &snapshot});
  EXPECT_EQ(wanted.pinned_template, "web@1");
  EXPECT_EQ(wanted.memory_mib, 1024);
  EXPECT_EQ(wanted.vmm, "qemu 7");
  EXPECT_EQ(wanted.near, "w");
}

}  // namespace
}  // namespace bulkhead
