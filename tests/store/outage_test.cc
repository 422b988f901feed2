// What the store does about servers that are old, full or away.
#include "base/bytes.h"
#include "store/jetstream/nats_version.h"
#include "store/records/held_lease.h"
#include "store/store.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

TEST(NatsVersion, MustBeAtLeastTheOneThatSyncsItsReplicationLog) {
  for (const char* version : {"2.10.23", "2.10.100", "2.11.0", "2.12.0-RC.1", "3.0.0"})
    EXPECT_TRUE(IsSupportedNatsServer(version)) << version;
  for (const char* version : {"2.9.25", "2.10.7", "2.10.22", "1.4.1", "unknown", ""})
    EXPECT_FALSE(IsSupportedNatsServer(version)) << version;
}

TEST(NatsVersion, AServerThatGivesAnOldOneOrNoneIsRefused) {
  const TemporaryFolder folder;
  WriteFile(folder / "conf", R"(mappings { "$SYS.REQ.USER.INFO": "version" })");
  const LocalServer server(LocalServer::kNats, {"-c", folder / "conf"});
  Nats nats(server.url());
  Await(nats.WaitUntilConnected());
  EXPECT_THAT(ErrorOf(RequireSupportedServer(nats)), HasSubstr("older than 2.10; upgrade it"));
  const auto answering = nats.Subscribe("version", [&](const NatsMessage& asked) {
    nats.Publish({asked.reply_to, R"({"server": {"ver": "2.10.22"}})"});
  });
  EXPECT_THAT(ErrorOf(RequireSupportedServer(nats)), HasSubstr("2.10.22; upgrade it to 2.10.23"));
}

class SmallServer : public testing::Test {
 protected:
  SmallServer() { Await(store_.Open()); }

  Path ServerConfig() const {
    WriteFile(folder_ / "conf", "jetstream { max_file_store: 8MB }");
    return folder_ / "conf";
  }

  Config Settings() const {
    Config config = StoreConfig(nats_, folder_);
    config.mutable_nats()->set_max_storage_mib(8);
    return config;
  }

  std::string Submit(const std::string& id) {
    JobSpec spec;
    spec.set_code(std::string(25_KiB, 'x'));
    return ErrorOf(store_.jobs.Submit({{tenant_, JobId(id)}, WallNow()}, {spec, "digest"}));
  }

  std::string InfoOf(const std::string& stream) {
    return Await(store_.nats.Request({"$JS.API.STREAM.INFO." + stream})).data;
  }

  TemporaryFolder folder_;
  LocalServer nats_{LocalServer::kNats, {"-c", ServerConfig()}};
  Store store_{Settings()};
  const Tenant tenant_{"t"};
};

TEST_F(SmallServer, RefusesNewJobsBeforeItIsFullAndNamesTheCauseWhenItIs) {
  Await(store_.jobs.AddTenant(tenant_));
  for (int i = 0; i < 143; ++i) ASSERT_EQ(Submit(std::to_string(i)), "no error");
  TaskSet watching;
  watching.Spawn(store_.Watch());
  ASSERT_TRUE(Eventually([&] { return store_.Obstacle().starts_with("storage:"); }));
  EXPECT_THAT(Submit("new"), AllOf(StartsWith("RESOURCE_EXHAUSTED"), HasSubstr("nearly full")));
  EXPECT_EQ(Submit("0"), "no error");

  QueuedJob job;
  job.mutable_spec()->set_bytes(std::string(900_KiB, 'x'));
  std::string error = "no error";
  for (int i = 0; i < 4 && error == "no error"; ++i)
    error = ErrorOf(store_.jobs.queue().Push(tenant_, job));
  EXPECT_THAT(error, AllOf(StartsWith("UNAVAILABLE"), HasSubstr("max_file_store")));
}

TEST_F(SmallServer, HoldsALogThatMayOutgrowItAndKeepsTheLogToItsSize) {
  const StreamSpec vast{.name = "log", .subjects = "log", .log_bytes = 1024_MiB};
  EXPECT_EQ(ErrorOf(store_.jetstream.Ensure(vast)), "no error");
  const StreamSpec log{.name = "log", .subjects = "log", .log_bytes = 64_KiB};
  for (int i = 0; i < 320; ++i)
    Await(store_.jetstream.Append(log, {"log", std::string(1000, 'x')}));
  const StreamState state = Await(store_.jetstream.State("log"));
  EXPECT_THAT(state.bytes, AllOf(testing::Gt(48_KiB), testing::Le(64_KiB)));
  EXPECT_EQ(state.last_sequence, 320);
}

TEST_F(SmallServer, GetsBackWhatALogOfTheFirstReleaseSetAside) {
  Await(store_.nats.Request(
      {"$JS.API.STREAM.CREATE.bulkhead_audit_t",
       R"({"name": "bulkhead_audit_t", "subjects": ["bulkhead.audit.t.*"], "max_bytes": 4000000})"}));
  Await(store_.nats.Request({"bulkhead.audit.t.a", "kept"}));
  Await(store_.audit.EnsureIfPresent(tenant_));
  EXPECT_THAT(InfoOf("bulkhead_audit_t"),
              AllOf(HasSubstr(R"("max_bytes":-1)"), HasSubstr(R"("messages":1,)")));
}

TEST_F(SmallServer, HasNoStreamForABucketUntilItIsWrittenTo) {
  Bucket<JobRecord> bucket(store_.jetstream, "unused", 1h);
  Await(bucket.EnsureIfPresent());
  EXPECT_FALSE(Await(bucket.Get("a")));
  EXPECT_THAT(Await(bucket.Keys()), IsEmpty());
  EXPECT_THAT(Await(bucket.After(0)), IsEmpty());
  EXPECT_THAT(Await(bucket.Before(UINT64_MAX, 10)), IsEmpty());
  EXPECT_THAT(InfoOf("bulkhead_unused"), HasSubstr("stream not found"));

  const JobRecord blank;
  const std::string first = "a";
  const std::string second = "b";
  Await(All(bucket.Create(first, blank), bucket.Put(second, blank)));
  EXPECT_THAT(Await(bucket.Keys()), ElementsAre("a", "b"));
  EXPECT_THAT(InfoOf("bulkhead_unused"), HasSubstr(R"("max_age":3600000000000)"));
}

TEST_F(SmallServer, TakesUpAnExpiredLeaseInANewTermWhileOthersStillWaitForIt) {
  WorkerId worker;
  worker.set_name("w");
  worker.set_instance("1");
  HeldLease lease(store_.leases);
  Await(lease.Acquire(worker));
  Await(store_.nats.Request({"$JS.API.STREAM.PURGE.bulkhead_leases"}));
  EXPECT_FALSE(Await(store_.leases.Find(worker)));
  EXPECT_TRUE(Await(Leases(store_.jetstream).IsHeld(worker)));

  TaskSet keeping;
  keeping.Spawn(lease.Keep());
  Await(lease.WaitForEndOf(1));
  Await(lease.WaitUntilValid());
  EXPECT_EQ(lease.term(), 2);
  EXPECT_TRUE(Await(store_.leases.Find(worker)));
}

}  // namespace
}  // namespace bulkhead
