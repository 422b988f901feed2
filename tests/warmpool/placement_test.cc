#include "warmpool/placement.h"

#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/warmpool/offers.h"

namespace bulkhead {
namespace {

class PlacementTest : public testing::Test {
 protected:
  PlacementTest() { tasks_.Spawn(placement_.Run()); }

  // As a worker that has seen every claim so far.
  void OfferRoom(uint32_t free) {
    Offer offer = OfferOf(free);

    for (const Placement::Place& place : places_) offer.seen_claims.push_back(place.claim.id);
    Await(registry_.Announce(WorkerNamed("w"), offer));
  }

  void Ask(const std::string& tenant, uint32_t max_vms = 0) {
    (*config_.mutable_quotas())[tenant].set_max_vms(max_vms);

    placement_.AddTenant(Tenant(tenant));
    tasks_.Spawn([this, tenant]() -> Task<> {
      places_.push_back(co_await placement_.Acquire(JobRequest({}, tenant)));
      served_.push_back(tenant);
    });
  }

  bool Serves(size_t count) {
    return Eventually([&] { return served_.size() == count; });
  }

  LocalServer nats_server_{LocalServer::kNats};
  LocalServer redis_{LocalServer::kRedis};
  Nats nats_{nats_server_.url()};
  Registry registry_{RedisConfig(redis_), 10min};
  Config config_;
  Quotas quotas_{config_};
  Placement placement_{config_, quotas_, registry_, nats_};
  std::list<Placement::Place> places_;
  std::vector<std::string> served_;
  TaskSet tasks_;
};

TEST_F(PlacementTest, ALoneTenantGetsAllTheRoom) {
  Ask("a");
  Ask("a");
  OfferRoom(2);
  EXPECT_TRUE(Serves(2));
}

TEST_F(PlacementTest, ServesWhoeverRunsLeastAndKeepsTheLastPlaceForANewcomer) {
  const std::array running = {placement_.Count(Tenant("busy")), placement_.Count(Tenant("busy")),
                              placement_.Count(Tenant("modest"))};
  Ask("busy");
  Ask("modest");
  OfferRoom(2);
  ASSERT_TRUE(Serves(1));
  Ask("newcomer");
  ASSERT_TRUE(Serves(2));
  OfferRoom(2);
  ASSERT_TRUE(Serves(3));
  EXPECT_THAT(served_, ElementsAre("modest", "newcomer", "busy"));
}

TEST_F(PlacementTest, ManyClaimsAtOnceKeepTenantsInTurnAndStopAtAQuota) {
  for (const char* tenant : {"a", "b"}) {
    for (int i = 0; i < 40; ++i) Ask(tenant);
  }
  for (int i = 0; i < 40; ++i) Ask("limited", /*max_vms=*/3);
  OfferRoom(44);
  ASSERT_TRUE(Serves(43));
  EXPECT_EQ(std::ranges::count(served_, "a"), 20);
  EXPECT_EQ(std::ranges::count(served_, "b"), 20);
}

TEST_F(PlacementTest, ASuspendedTenantsJobForASandboxHoldsNobodyUp) {
  quotas_.records[Tenant("held")].set_state(TenantInfo::SUSPENDED);
  MachineRequest request = JobRequest({}, "held");
  request.on = "w";
  request.counts_in_quota = false;
  tasks_.Spawn(Discard(placement_.Acquire(request)));
  Ask("other");
  OfferRoom(2);
  EXPECT_TRUE(Serves(1));
}

}  // namespace
}  // namespace bulkhead
