// Sandboxes that cannot be brought back, beside those that can.
#include "cli/stack/servers.h"
#include "store/records/sandboxes.h"
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

class Recoveries : public SandboxTest {};

TEST_F(Recoveries, ThatFindNoRoomHoldUpNeitherOthersNorExpiry) {
  const SandboxHandle wanted = Create();
  wanted.Pause();
  Nats nats(NatsUrl(FromJson<Installation>(ReadFile(stack_.data_folder() / "installation.json"))));
  Await(nats.WaitUntilConnected());
  JetStream jetstream(nats);
  Leases leases(jetstream);
  Bucket<SandboxRecord> records = Sandboxes(jetstream, leases).records(Tenant("default"));
  SandboxRecord record = Await(records.Get(wanted.id())).value().value;
  record.set_resume_wanted(true);
  for (int i = 0; i < 8; ++i) {
    SandboxRecord vast = record;
    vast.mutable_sandbox()->set_id(Format("-{}", i));  // Before every other.
    vast.mutable_sandbox()->set_disk_mib(1 << 30);
    Await(records.Put(vast.sandbox().id(), vast));
  }
  Await(records.Put(wanted.id(), record));
  record.set_resume_wanted(false);
  record.mutable_sandbox()->set_id("expired");
  *record.mutable_sandbox()->mutable_expires_at() = ToTimestamp(WallNow());
  Await(records.Put("expired", record));

  EXPECT_TRUE(Becomes(wanted, Sandbox::RUNNING));
  EXPECT_TRUE(
      Eventually([&] { return stack_.Http("GET", "/v1/sandboxes/expired").head.status == 404; }));
}

}  // namespace
}  // namespace bulkhead
