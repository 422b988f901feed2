#include "warmpool/registry.h"

#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "warmpool/search.h"

namespace bulkhead {
namespace {

WorkerId IdOf(const std::string& name) {
  WorkerId id;
  id.set_name(name);
  id.set_instance("1");
  return id;
}

Offer Room(uint32_t free, uint32_t ready = 0, const std::string& vmm = "qemu 7") {
  Offer offer{.default_memory_mib = 512, .vmms = {vmm}};
  offer.status.set_free(free);
  offer.status.set_free_memory_mib(2048);
  offer.status.add_templates()->set_name("base");
  offer.status.mutable_templates(0)->set_ready(ready);
  return offer;
}

VmWanted UnderQuota(uint32_t max_vms, uint32_t max_memory_mib, uint32_t memory_mib = 0) {
  VmWanted wanted{.pinned_template = "base", .memory_mib = memory_mib, .tenant = "t"};
  wanted.quota.set_max_vms(max_vms);
  wanted.quota.set_max_memory_mib(max_memory_mib);
  return wanted;
}

class RegistryTest : public testing::Test {
 protected:
  void Announce(const std::string& name, const Offer& offer) {
    Await(registry_.Announce(IdOf(name), offer));
  }

  // The worker's name, or the reason why there is none.
  std::string Place(const VmWanted& wanted = {"base"}) {
    const auto outcome = Await(registry_.TryClaim(wanted));
    if (const auto* claim = std::get_if<Claim>(&outcome)) return claim->worker.name();
    constexpr std::array kReasons = {"no room", "used up", "too large", "incompatible"};
    return kReasons.at(static_cast<size_t>(std::get<NoClaim>(outcome)));
  }

  // By worker.
  std::map<std::string, int> ClaimsOfRacers(int count) {
    std::map<std::string, int> claims;
    const auto race = [&]() -> Task<> {
      Registry own_connection(RedisConfig(redis_), 10min);
      if (const auto claim = co_await Search(own_connection, {"base"}).Try())
        ++claims[claim->worker.name()];
    };
    std::vector<Task<>> racers;
    std::generate_n(std::back_inserter(racers), count, std::ref(race));
    Await(All(std::move(racers)));
    return claims;
  }

  LocalServer redis_{LocalServer::kRedis};
  Registry registry_{RedisConfig(redis_), 10min};
};

TEST_F(RegistryTest, RacingDispatchersClaimEachPlaceOnce) {
  Announce("a", Room(3, 1));
  Announce("b", Room(2, 1));
  EXPECT_EQ(ClaimsOfRacers(20), (std::map<std::string, int>{{"a", 3}, {"b", 2}}));
}

TEST_F(RegistryTest, RacingDispatchersClaimEachSlotOnce) {
  Announce("a", Room(3, 1));
  Announce("b", Room(2, 1));
  Announce("roomy", Room(99));
  EXPECT_EQ(ClaimsOfRacers(20), (std::map<std::string, int>{{"a", 1}, {"b", 1}, {"roomy", 18}}));
}

TEST_F(RegistryTest, PrefersAReadySlotAndThenAWorkerWithTheTemplate) {
  Offer bare = Room(9);
  bare.status.clear_templates();
  Announce("bare", bare);
  Announce("loaded", Room(1));
  Announce("warm", Room(1, 1));
  EXPECT_EQ(Place({"base", /*memory_mib=*/4096}), "no room");
  EXPECT_THAT((std::array{Place(), Place(), Place()}), ElementsAre("warm", "loaded", "bare"));
}

TEST_F(RegistryTest, ASnapshotGoesWhereItsDataIsAndNeverToAnIncompatibleWorker) {
  Announce("other", Room(9, 9, "firecracker 1"));
  Announce("roomy", Room(2, 2));
  Announce("near", Room(1));
  const VmWanted wanted{.pinned_template = "base", .vmm = "qemu 7", .near = "near"};
  EXPECT_THAT((std::array{Place(wanted), Place(wanted), Place(wanted), Place(wanted)}),
              ElementsAre("near", "roomy", "roomy", "no room"));
  EXPECT_EQ(Place({.pinned_template = "base", .vmm = "qemu 7", .near = "other"}), "no room");
  EXPECT_EQ(Place({.pinned_template = "base", .vmm = "qemu 8"}), "incompatible");
}

TEST_F(RegistryTest, AQuotaCountsWhatEveryWorkerRunsAndWhatIsClaimed) {
  Offer busy = Room(9);
  busy.usage = {{"t", {1, 512}}, {"another", {5, 5000}}};
  Announce("a", busy);
  Announce("b", busy);
  EXPECT_EQ(Place(UnderQuota(2, 0)), "used up");
  EXPECT_EQ(Place(UnderQuota(0, 1535)), "used up");
  EXPECT_EQ(Place(UnderQuota(0, 1535, 2000)), "too large");
  EXPECT_EQ(Place(UnderQuota(0, 511)), "too large");
  EXPECT_EQ(Place(UnderQuota(3, 1536)), "b");
  EXPECT_EQ(Place(UnderQuota(3, 0)), "used up");
  Await(registry_.Withdraw(IdOf("b")));
  EXPECT_EQ(Place(UnderQuota(2, 1024)), "a");
}

TEST_F(RegistryTest, AClaimCountsUntilItsWorkerHasSeenIt) {
  Offer offer = Room(1, 1);
  Announce("a", offer);
  const Claim claim = std::get<Claim>(Await(registry_.TryClaim({"base"})));
  Announce("a", offer);
  EXPECT_EQ(Place(), "no room");
  offer.seen_claims = {claim.id};
  Announce("a", offer);
  EXPECT_EQ(Place(), "a");
}

TEST_F(RegistryTest, ClaimsAndWorkersExpireAndLeaveNoKey) {
  Registry brief(RedisConfig(redis_), 50ms);
  Announce("lasting", Room(1, 1));
  ASSERT_EQ(Await(brief.TryClaim(UnderQuota(1, 0))).index(), 0);
  EXPECT_TRUE(Eventually([&] {
    Announce("lasting", Room(1, 1));
    return Place(UnderQuota(1, 0)) == "lasting";
  }));
  Await(brief.Announce(IdOf("fleeting"), Room(1, 1)));
  EXPECT_TRUE(Eventually([&] { return Await(registry_.Status()).workers_size() == 1; }));
  Await(registry_.Withdraw(IdOf("lasting")));
  EXPECT_EQ(Await(Redis(redis_.url()).Call({"DBSIZE"})).text, "0");
}

TEST_F(RegistryTest, TheFreestWorkerThatFitsIsChosenAmongThoseWithTheVeryTemplate) {
  Offer cramped = Room(100);
  cramped.status.set_free_memory_mib(256);
  Offer similar = Room(200);
  similar.status.mutable_templates(0)->set_name("base2");
  Announce("cramped", cramped);
  Announce("similar", similar);
  Announce("nine", Room(9));
  Announce("eleven", Room(11));
  EXPECT_EQ(Place({"base", /*memory_mib=*/512}), "eleven");
}

// Serverless Redis and proxies refuse a script that touches any other, though Redis itself does
// not.
TEST_F(RegistryTest, TouchesOnlyTheKeysThatItDeclares) {
  Redis admin(redis_.url());
  Await(admin.Call({"CONFIG", "SET", "slowlog-log-slower-than", "0"}));
  Announce("a", Room(2, 1));
  ASSERT_EQ(Place(UnderQuota(1, 0)), "a");

  std::vector<std::string> declared;
  for (const RedisValue& entry : Await(admin.Call({"SLOWLOG", "GET", "-1"})).elements) {
    const std::vector<RedisValue>& words = entry.elements.at(3).elements;
    if (words[0].text != "EVAL") continue;
    for (int i = 0; i < std::stoi(words[2].text); ++i) declared.push_back(words[3 + i].text);
  }
  std::vector<std::string> made;
  for (const RedisValue& key : Await(admin.Call({"KEYS", "*"})).elements) made.push_back(key.text);
  EXPECT_THAT(made, AllOf(Not(IsEmpty()), testing::IsSubsetOf(declared)));
}

TEST_F(RegistryTest, ReconnectsToARestartedRedis) {
  Announce("a", Room(1, 1));
  redis_.Restart();
  EXPECT_EQ(Await(Retry([&] { return registry_.Status(); })).workers_size(), 0);
}

}  // namespace
}  // namespace bulkhead
