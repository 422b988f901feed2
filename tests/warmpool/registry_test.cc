#include "warmpool/registry.h"

#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "warmpool/sizing.h"

namespace bulkhead {
namespace {

void Announce(Registry& registry, const std::string& name, uint32_t free, uint32_t ready,
              const std::vector<std::string>& seen = {}) {
  WorkerId id;
  id.set_name(name);
  id.set_instance("1");
  WorkerStatus status;
  status.set_free(free);
  status.add_templates()->set_name("base");
  status.mutable_templates(0)->set_ready(ready);
  Await(registry.Announce(id, status, seen));
}

class RegistryTest : public testing::Test {
 protected:
  LocalServer redis_{LocalServer::kRedis};
  Registry registry_{redis_.url(), 10min};
};

TEST_F(RegistryTest, RacingDispatchersClaimEachPlaceAndEachSlotOnce) {
  Announce(registry_, "a", 3, 1);
  Announce(registry_, "b", 2, 1);
  int claims = 0;
  int warm = 0;
  const auto race = [&]() -> Task<> {
    Registry own_connection(redis_.url(), 10min);
    const std::optional<Claim> claim = co_await own_connection.TryClaim({"base"});
    claims += claim.has_value();
    warm += claim && claim->warm;
  };
  std::vector<Task<>> racers;
  std::generate_n(std::back_inserter(racers), 20, std::ref(race));
  Await(All(std::move(racers)));
  EXPECT_EQ(claims, 5);
  EXPECT_EQ(warm, 2);
}

TEST_F(RegistryTest, PrefersAReadySlotAndKnowsOnlyAnnouncedTemplates) {
  Announce(registry_, "roomy", 9, 0);
  Announce(registry_, "warm", 1, 1);
  EXPECT_FALSE(Await(registry_.TryClaim({"base", /*memory_mib=*/4096})));
  EXPECT_EQ(Await(registry_.TryClaim({"base"})).value().worker.name(), "warm");
  EXPECT_EQ(Await(registry_.TryClaim({"base"})).value().worker.name(), "roomy");
}

TEST_F(RegistryTest, AClaimCountsUntilItsWorkerHasSeenIt) {
  Announce(registry_, "a", 1, 1);
  const Claim claim = Await(registry_.TryClaim({"base"})).value();
  Announce(registry_, "a", 1, 1);
  EXPECT_FALSE(Await(registry_.TryClaim({"base"})));
  Announce(registry_, "a", 1, 1, {claim.id});
  EXPECT_TRUE(Await(registry_.TryClaim({"base"})));
}

TEST_F(RegistryTest, ClaimsAndWorkersExpire) {
  Registry brief(redis_.url(), 50ms);
  Announce(registry_, "lasting", 1, 1);
  ASSERT_TRUE(Await(brief.TryClaim({"base"})));
  EXPECT_TRUE(Eventually([&] { return Await(registry_.TryClaim({"base"})).has_value(); }));
  Announce(brief, "fleeting", 1, 1);
  EXPECT_TRUE(Eventually([&] { return Await(registry_.Status()).workers_size() == 1; }));
}

TEST_F(RegistryTest, ReconnectsToARestartedRedis) {
  Announce(registry_, "a", 1, 1);
  redis_.Restart();
  EXPECT_EQ(Await(Retry([&] { return registry_.Status(); })).workers_size(), 0);
}

TEST(Sizing, MemoryLimitsJobsAndThenSlots) {
  const Config::Worker small = WithHostShare({}, {.memory_mib = 2048, .cores = 64});
  EXPECT_EQ(JobLimit(small), 2);
  EXPECT_EQ(SlotLimit(small, 0), 32);
  EXPECT_EQ(SlotLimit(small, 2 * ChargeFor(512)), 6);
  EXPECT_EQ(LargestVm(small, ChargeFor(512)), small.memory_mib() - 512 - 2 * 96);
  EXPECT_EQ(JobLimit(WithHostShare({}, {.memory_mib = 1 << 20, .cores = 8}, 2)), 16);
}

}  // namespace
}  // namespace bulkhead
