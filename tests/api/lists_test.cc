#include "api/client/sandbox_index.h"
#include "api/client/snapshot_index.h"
#include "base/messages.h"
#include "store/store.h"
#include "tests/support/async.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

class SandboxLists : public testing::Test {
 protected:
  SandboxLists() { Await(store_.Open()); }

  uint64_t Put(const std::string& id, int age, Sandbox::State state,
               const std::string& team = "a") {
    SandboxRecord record;
    Sandbox& sandbox = *record.mutable_sandbox();
    sandbox.set_id(id);
    sandbox.set_state(state);
    sandbox.set_template_("base");
    sandbox.mutable_created_at()->set_seconds(1000 - age);
    (*sandbox.mutable_metadata())["team"] = team;
    return Await(records_.Put(id, record));
  }

  // Two at a time.
  std::vector<std::string> Ids(SandboxQuery query) {
    std::vector<std::string> ids;
    query.limit = 2;
    do {
      const SandboxList page = Await(index_.List(query));
      for (const Sandbox& sandbox : page.sandboxes()) ids.push_back(sandbox.id());
      query.after = page.next_page_token();
    } while (!query.after.empty());
    return ids;
  }

  LocalServer nats_{LocalServer::kNats};
  TemporaryFolder folder_;
  Store store_{StoreConfig(nats_, folder_)};
  Bucket<SandboxRecord> records_ = store_.sandboxes.records(Tenant("t"));
  SandboxIndex index_{records_};
};

TEST_F(SandboxLists, AreInOrderAndFollowEveryChange) {
  using enum SandboxQuery::Order;
  Put("a", 2, Sandbox::RUNNING);
  Put("b", 3, Sandbox::PAUSED, "b");
  const uint64_t c = Put("c", 1, Sandbox::RUNNING);
  EXPECT_THAT(Ids({}), ElementsAre("a", "b", "c"));
  EXPECT_THAT(Ids({.order = kOldestFirst}), ElementsAre("b", "a", "c"));
  EXPECT_THAT(Ids({.of_template = "base", .order = kNewestFirst}), ElementsAre("c", "a", "b"));
  EXPECT_THAT(Ids({.created_since = WallTime(998s)}), ElementsAre("a", "c"));
  EXPECT_THAT(Ids({.of_template = "other"}), IsEmpty());

  Put("a", 2, Sandbox::PAUSED, "b");
  Put("b", 3, Sandbox::DELETED, "b");
  Await(records_.Erase(c));
  EXPECT_THAT(Ids({}), ElementsAre("a"));
  EXPECT_THAT(Ids({.metadata = {{"team", "b"}}, .state = Sandbox::PAUSED}), ElementsAre("a"));
  EXPECT_THAT(Ids({.state = Sandbox::RUNNING}), IsEmpty());
}

TEST_F(SandboxLists, ReadOnlyTheirPage) {
  for (int i = 0; i < 300; ++i)
    Put(std::to_string(i), i, Sandbox::PAUSED, i % 100 == 50 ? "rare" : "a");
  Ids({.state = Sandbox::RUNNING});
  int reads = 0;
  const auto spy =
      store_.nats.Subscribe("$JS.API.STREAM.MSG.GET.>", [&](const NatsMessage&) { ++reads; });
  EXPECT_THAT(Ids({.metadata = {{"team", "rare"}}}), ElementsAre("150", "250", "50"));
  EXPECT_THAT(reads, AllOf(testing::Ge(3), testing::Le(6)));
}

class SnapshotLists : public SandboxLists {
 protected:
  SnapshotCatalog::Stored Take(const std::string& sandbox, const std::string& name,
                               Snapshot::Kind kind = Snapshot::MANUAL) {
    SnapshotRecord record;
    SnapshotCatalog::Stamp(*record.mutable_snapshot(), SandboxId(sandbox));
    record.mutable_snapshot()->set_name(name);
    record.mutable_snapshot()->set_kind(kind);
    return Await(catalog_.Write(tenant_, record));
  }

  // Two at a time.
  std::vector<std::string> Names(SnapshotQuery query) {
    std::vector<std::string> names;
    query.limit = 2;
    do {
      const SnapshotPage page = Await(snapshots_.List(query));
      for (const Snapshot& snapshot : page.snapshots) names.push_back(snapshot.name());
      query.after = page.next_token;
    } while (!query.after.empty());
    return names;
  }

  const Tenant tenant_{"t"};
  SnapshotCatalog catalog_{store_};
  SnapshotIndex snapshots_{store_, tenant_};
};

TEST_F(SnapshotLists, AreLatestFirstAndFollowEveryChange) {
  EXPECT_THAT(Names({}), IsEmpty());
  const auto first = Take("a", "first");
  const auto second = Take("b", "second");
  Take("a", "rolling", Snapshot::ROLLING);
  Take("a", "third");
  EXPECT_THAT(Names({}), ElementsAre("third", "second", "first"));
  EXPECT_THAT(Names({.sandbox_id = "a"}), ElementsAre("third", "first"));
  EXPECT_THAT(Names({.name = "second"}), ElementsAre("second"));
  EXPECT_THAT(Names({.name = first->snapshot().id()}), ElementsAre("first"));

  Await(catalog_.Delete(tenant_, first->snapshot().id()));
  Await(catalog_.Erase(tenant_, second));
  EXPECT_THAT(Names({}), ElementsAre("third"));
}

TEST_F(SnapshotLists, ReadOnlyTheirPage) {
  for (int i = 0; i < 300; ++i) Take("a", i == 50 ? "rare" : "usual");
  Names({.name = "none"});
  int reads = 0;
  const auto spy =
      store_.nats.Subscribe("$JS.API.STREAM.MSG.GET.>", [&](const NatsMessage&) { ++reads; });
  EXPECT_THAT(Names({.name = "rare"}), ElementsAre("rare"));
  EXPECT_THAT(reads, AllOf(testing::Ge(1), testing::Le(3)));
}

}  // namespace
}  // namespace bulkhead
