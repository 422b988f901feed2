#include "warmpool/registry.h"

#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/warmpool/offers.h"

namespace bulkhead {
namespace {

Quota QuotaWith(uint32_t max_vms, Resources limits = {}) {
  Quota quota;
  quota.set_max_vms(max_vms);
  quota.set_max_vcpus(limits.vcpus);
  quota.set_max_memory_mib(limits.memory_mib);
  quota.set_max_disk_mib(limits.disk_mib);
  return quota;
}

class RegistryTest : public testing::Test {
 protected:
  void Announce(const std::string& name, const Offer& offer) {
    Await(registry_.Announce(WorkerNamed(name), offer));
  }

  // The worker's name, or the reason why there is none.
  std::string Place(const MachineRequest& request = JobRequest(), const Quota& quota = {}) {
    const auto outcome = Await(registry_.TryClaim(request, {quota}));
    if (!outcome.refusal) return outcome.granted.at(0).worker.name();
    constexpr std::array kReasons = {"no place", "outranked", "no room",
                                     "used up",  "too large", "incompatible"};
    return kReasons.at(static_cast<size_t>(*outcome.refusal));
  }

  // By worker.
  std::map<std::string, int> ClaimsOfRacers(int count) {
    std::map<std::string, int> claims;
    const auto race = [&]() -> Task<> {
      Registry own_connection(RedisConfig(redis_), 10min);
      const auto outcome = co_await own_connection.TryClaim(JobRequest());
      for (const Claim& claim : outcome.granted) ++claims[claim.worker.name()];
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
  Announce("a", OfferOf(3, 1));
  Announce("b", OfferOf(2, 1));
  EXPECT_EQ(ClaimsOfRacers(20), (std::map<std::string, int>{{"a", 3}, {"b", 2}}));
}

TEST_F(RegistryTest, RacingDispatchersClaimEachSlotOnce) {
  Announce("a", OfferOf(3, 1));
  Announce("b", OfferOf(2, 1));
  Announce("roomy", OfferOf(99));
  EXPECT_EQ(ClaimsOfRacers(20), (std::map<std::string, int>{{"a", 1}, {"b", 1}, {"roomy", 18}}));
}

TEST_F(RegistryTest, ClaimsThatComeTogetherAreSpreadAndKeepToEveryLimit) {
  std::set<std::string> ids;
  const auto claim = [&](ClaimTerms terms, std::optional<NoClaim> refusal) {
    const Claims claims = Await(registry_.TryClaim(JobRequest(), terms));
    EXPECT_EQ(claims.refusal, refusal);
    std::string workers;
    for (const Claim& each : claims.granted) {
      workers += each.worker.name();
      EXPECT_TRUE(ids.insert(each.id).second);
    }
    return workers;
  };
  Announce("a", OfferOf(32));
  Announce("b", OfferOf(31));
  Announce("w", OfferOf(24, 2));
  EXPECT_EQ(claim({.count = 10}, {}), "wwaaaabbbb");
  EXPECT_EQ(claim({.quota = QuotaWith(12), .count = 5}, NoClaim::kQuotaUsedUp), "aa");
  EXPECT_EQ(claim({.spare = 73, .count = 5}, NoClaim::kNoJobPlace), "bb");
  EXPECT_EQ(claim({.count = 99}, NoClaim::kNoJobPlace).size(), 73);
}

TEST_F(RegistryTest, PrefersAReadySlotAndThenAWorkerWithTheTemplate) {
  Offer bare = OfferOf(9);
  bare.status.clear_templates();
  Announce("bare", bare);
  Announce("loaded", OfferOf(1));
  Announce("warm", OfferOf(1, 1));
  EXPECT_EQ(Place(JobRequest({.disk_mib = 20'000})), "no room");
  EXPECT_THAT((std::array{Place(), Place(), Place()}), ElementsAre("warm", "loaded", "bare"));
}

TEST_F(RegistryTest, ASnapshotGoesWhereItsDataIsAndNeverToAnIncompatibleWorker) {
  Announce("other", OfferOf(9, 9, "firecracker 1"));
  Announce("roomy", OfferOf(2, 2));
  Announce("near", OfferOf(1));
  MachineRequest wanted = JobRequest();
  wanted.vmm = "qemu 7";
  wanted.restores = true;
  wanted.near = "near";
  EXPECT_THAT((std::array{Place(wanted), Place(wanted), Place(wanted), Place(wanted)}),
              ElementsAre("near", "roomy", "roomy", "no room"));
  wanted.near = "other";
  EXPECT_EQ(Place(wanted), "no room");
  wanted.vmm = "qemu 8";
  EXPECT_EQ(Place(wanted), "incompatible");
}

TEST_F(RegistryTest, AQuotaCountsWhatEveryWorkerRunsAndWhatIsClaimed) {
  Offer busy = OfferOf(9);
  busy.usage = {{Tenant("t"), {1, {2, 512, 100}}}, {Tenant("another"), {5, {5, 5000, 5000}}}};
  Announce("a", busy);
  Announce("b", busy);
  for (const Quota& quota : {QuotaWith(2), QuotaWith(0, {.vcpus = 4}),
                             QuotaWith(0, {.memory_mib = 1535}), QuotaWith(0, {.disk_mib = 2247})})
    EXPECT_EQ(Place(JobRequest(), quota), "used up") << quota.DebugString();
  EXPECT_EQ(Place(JobRequest({.memory_mib = 2000}), QuotaWith(0, {.memory_mib = 1535})),
            "too large");
  EXPECT_EQ(Place(JobRequest(), QuotaWith(0, {.memory_mib = 511})), "too large");
  EXPECT_EQ(Place(JobRequest(), QuotaWith(3, {5, 1536, 2248})), "b");
  EXPECT_EQ(Await(registry_.UsageOf(Tenant("t"))), (TenantUsage{3, {5, 1536, 2248}}));
  EXPECT_EQ(Place(JobRequest(), QuotaWith(3)), "used up");
  Await(registry_.Withdraw(WorkerNamed("b")));
  EXPECT_EQ(Place(JobRequest(), QuotaWith(2, {.memory_mib = 1024})), "a");
}

TEST_F(RegistryTest, EachRequestNeedsOnlyWhatItTakes) {
  Offer offer = OfferOf(1);
  offer.free.memory_mib = 400;
  offer.status.set_free(0);
  Announce("a", offer);
  EXPECT_EQ(Place(), "no room");
  EXPECT_EQ(Place({.tenant = Tenant("t"), .on = "a", .is_job = true}), "a");
  EXPECT_EQ(Place(JobRequest({.memory_mib = 192})), "no place");
  EXPECT_EQ(Place({Tenant("t"), {.memory_mib = 192}}), "a");
  EXPECT_EQ(Place({.tenant = Tenant("t"), .size = {.memory_mib = 113}, .on = "a"}), "no room");
  EXPECT_EQ(Place({.tenant = Tenant("t"), .size = {.memory_mib = 112}, .on = "a"}), "a");
}

TEST_F(RegistryTest, ASlotIsPreferredOnlyForItsOwnSize) {
  Offer large = OfferOf(2, 2);
  SetSize(*large.status.mutable_templates(0)->mutable_size(), {1, 1024, 2048});
  Announce("large", large);
  Announce("roomy", OfferOf(9));
  EXPECT_EQ(Place(), "roomy");
  EXPECT_EQ(Place(JobRequest({.memory_mib = 1024})), "large");
}

TEST_F(RegistryTest, AClaimCountsUntilItsWorkerHasSeenIt) {
  Offer offer = OfferOf(1, 1);
  Announce("a", offer);
  const Claim claim = Await(registry_.TryClaim(JobRequest())).granted.at(0);
  Announce("a", offer);
  EXPECT_EQ(Place(), "no place");
  offer.seen_claims = {claim.id};
  Announce("a", offer);
  EXPECT_EQ(Place(), "a");
}

TEST_F(RegistryTest, ClaimsAndWorkersExpireAndLeaveNoKey) {
  Registry brief(RedisConfig(redis_), 50ms);
  Announce("lasting", OfferOf(1, 1));
  ASSERT_FALSE(Await(brief.TryClaim(JobRequest())).refusal);
  EXPECT_TRUE(Eventually([&] {
    Announce("lasting", OfferOf(1, 1));
    return Place(JobRequest(), QuotaWith(1)) == "lasting";
  }));
  Await(brief.Announce(WorkerNamed("fleeting"), OfferOf(1, 1)));
  EXPECT_TRUE(Eventually([&] { return Await(registry_.Status()).workers_size() == 1; }));
  Await(registry_.Withdraw(WorkerNamed("lasting")));
  EXPECT_EQ(Await(Redis(redis_.url()).Call({"DBSIZE"})).text, "0");
}

TEST_F(RegistryTest, TheFreestWorkerThatFitsIsChosenAmongThoseWithTheVeryTemplate) {
  Offer cramped = OfferOf(100);
  cramped.free.memory_mib = 256;
  Offer similar = OfferOf(200);
  similar.status.mutable_templates(0)->set_name("base2");
  Announce("cramped", cramped);
  Announce("similar", similar);
  Announce("nine", OfferOf(9));
  Announce("eleven", OfferOf(11));
  EXPECT_EQ(Place(), "eleven");
}

// Serverless Redis and proxies refuse a script that touches any other, though Redis itself does
// not.
TEST_F(RegistryTest, TouchesOnlyTheKeysThatItDeclares) {
  Redis admin(redis_.url());
  Await(admin.Call({"CONFIG", "SET", "slowlog-log-slower-than", "0"}));
  Announce("a", OfferOf(2, 1));
  ASSERT_EQ(Place(JobRequest(), QuotaWith(1)), "a");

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
  Announce("a", OfferOf(1, 1));
  redis_.Restart();
  EXPECT_EQ(Await(Retry([&] { return registry_.Status(); })).workers_size(), 0);
}

}  // namespace
}  // namespace bulkhead
