#include "warmpool/machine_request.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

class SandboxRequest : public testing::Test {
 protected:
  SandboxRequest() {
    paused_.mutable_sandbox()->set_state(Sandbox::PAUSED);
    SetSize(*paused_.mutable_sandbox(), {1, 1024, 2048});
    head_.set_made_on("w");
    head_.mutable_needs()->set_vmm("qemu 7");
    SetSize(*head_.mutable_needs(), {1, 1024, 2048});
  }

  MachineRequest Request(const Resumption& how = {}) const {
    return RequestForSandbox(Tenant("t"), paused_, &head_, how);
  }

  SandboxRecord paused_;
  SnapshotRecord head_;
};

TEST_F(SandboxRequest, OnlyOneThatMovesAtItsSizeIsExemptFromTheQuota) {
  EXPECT_TRUE(Request().counts_in_quota);
  paused_.set_resume_wanted(true);
  EXPECT_FALSE(Request().counts_in_quota);
  EXPECT_TRUE(Request({.reboot = true, .size = {.vcpus = 2}}).counts_in_quota);
}

TEST_F(SandboxRequest, NeedsItsSnapshotsVmmUnlessItReboots) {
  EXPECT_EQ(Request().vmm, "qemu 7");
  EXPECT_EQ(Request().near, "w");
  const MachineRequest larger = Request({.reboot = true, .size = {.memory_mib = 4096}});
  EXPECT_EQ(larger.vmm, "microvm");
  EXPECT_EQ(larger.size, (Resources{1, 4096, 2048}));
}

}  // namespace
}  // namespace bulkhead
