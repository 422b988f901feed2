#include "store/store.h"

#include "store/jetstream/consumer.h"
#include "store/records/held_lease.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

class StoreTest : public testing::Test {
 protected:
  StoreTest() {
    Await(store_.Open());
    Await(store_.jobs.AddTenant(tenant_));
  }

  Config MakeConfig() const {
    Config config = StoreConfig(nats_, folder_);
    config.mutable_jobs()->set_max_queued(2);
    return config;
  }

  Task<StoredJob> Submit(std::string id, std::string code = "") {
    JobSpec spec;
    spec.set_code(code);
    co_return co_await store_.jobs.Submit({{tenant_, JobId(id)}, WallNow()}, {spec, "digest"});
  }

  void RestartNats() {
    const uint64_t generation = store_.nats.generation();
    nats_.Restart();
    ASSERT_TRUE(Eventually([&] { return store_.nats.generation() > generation; }));
  }

  LocalServer nats_{LocalServer::kNats};
  TemporaryFolder folder_;
  Store store_{MakeConfig()};
  const Tenant tenant_{"t"};
};

TEST_F(StoreTest, RacingUpdatesAreAllApplied) {
  const JobKey key{tenant_, JobId("a")};
  const StoredJob start = Await(Submit("a"));
  const std::function<bool(JobRecord&)> count = [](JobRecord& record) {
    record.set_result_bytes(record.result_bytes() + 1);
    return true;
  };
  std::vector<Task<>> updates;
  std::generate_n(std::back_inserter(updates), 10,
                  [&] { return Discard(store_.jobs.Update(key, start, count)); });
  Await(All(std::move(updates)));
  EXPECT_EQ(Await(store_.jobs.Get(key))->result_bytes(), 10);
}

TEST_F(StoreTest, ARefusedJobLeavesNoRecordAndNoBlob) {
  Await(All(Submit("a"), Submit("b")));
  EXPECT_THAT(ErrorOf(Submit("c", std::string(2_MiB, 'x'))), StartsWith("RESOURCE_EXHAUSTED"));
  EXPECT_FALSE(Await(store_.jobs.Find({tenant_, JobId("c")})));
  EXPECT_THAT(Await(store_.blobs->List("jobs")), IsEmpty());
}

TEST_F(StoreTest, RecordsAndBlobsAreKeptForSevenDays) {
  const std::string stream =
      Await(store_.nats.Request({"$JS.API.STREAM.INFO.bulkhead_jobs_t"})).data;
  EXPECT_THAT(stream, HasSubstr(Format(R"("max_age":{})", Duration(7 * 24h).count())));
  Await(Submit("a", std::string(2_MiB, 'x')));
  Await(store_.jobs.RemoveExpiredBlobs(WallNow() + 7 * 24h));
  EXPECT_EQ(Await(store_.blobs->List("jobs")).size(), 1);
  Await(store_.jobs.RemoveExpiredBlobs(WallNow() + 8 * 24h));
  EXPECT_THAT(Await(store_.blobs->List("jobs")), IsEmpty());
}

TEST_F(StoreTest, AChangedLimitAppliesToAnExistingTenant) {
  Config roomier;
  roomier.mutable_jobs()->set_retention_hours(1);
  const Quotas quotas(roomier);
  Await(Jobs(store_.jetstream, *store_.blobs, store_.reserve, quotas, roomier).AddTenant(tenant_));
  EXPECT_EQ(ErrorOf(All(Submit("a"), Submit("b"), Submit("c"))), "no error");
}

TEST_F(StoreTest, ARecordFromALaterFormatIsRefusedNotMisread) {
  JobRecord record;
  record.set_format(kStoreFormat + 1);
  Await(store_.jetstream.Publish({"_bulkhead.records.jobs_t.a", record.SerializeAsString()}));
  EXPECT_THAT(ErrorOf(store_.jobs.Get({tenant_, JobId("a")})), HasSubstr("from a later release"));
}

TEST_F(StoreTest, AMessageHeldThroughARestartOfNatsIsDeliveredOnceAndCanBeAcknowledged) {
  Await(Submit("a"));
  Consumer consumer(store_.jetstream, JobQueue::QueueStream(tenant_));
  const auto held = Await(consumer.Next());
  RestartNats();
  Await(Submit("b"));
  const auto next = Await(consumer.Next());
  EXPECT_EQ(FromStored<QueuedJob>(next->data()).record().job().id(), "b");
  held->Ack();
  next->Ack();
  EXPECT_TRUE(
      Eventually([&] { return Await(store_.jobs.queue().Status(tenant_)).unfinished() == 0; }));
}

TEST_F(StoreTest, ALeaseOutlastsNatsButNotASuccessor) {
  WorkerId first;
  first.set_name("w");
  first.set_instance("1");
  WorkerId second = first;
  second.set_instance("2");
  HeldLease earlier(store_.leases);
  HeldLease later(store_.leases);
  Await(earlier.Acquire(first));
  RestartNats();
  EXPECT_TRUE(Await(store_.leases.IsHeld(first)));

  Await(later.Acquire(second));
  Await(earlier.Keep());
  EXPECT_FALSE(earlier.valid());
  Await(earlier.Release());
  EXPECT_FALSE(Await(store_.leases.IsHeld(first)));
  EXPECT_TRUE(Await(store_.leases.IsHeld(second)));
}

}  // namespace
}  // namespace bulkhead
