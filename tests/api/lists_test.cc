#include "api/client/sandbox_index.h"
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

}  // namespace

}  // namespace bulkhead
