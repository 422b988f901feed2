#include "dispatcher/placement.h"

#include "tests/support/async.h"
#include "tests/support/local_servers.h"

namespace bulkhead {
namespace {

class PlacementTest : public testing::Test {
 protected:
  PlacementTest() { tasks_.Spawn(placement_.Run()); }

  // As a worker that has seen every claim so far.
  void OfferRoom(uint32_t free) {
    WorkerId id;
    id.set_name("w");
    id.set_instance("1");
    WorkerStatus status;
    status.set_free(free);
    status.add_templates()->set_name("base");
    std::vector<std::string> seen;
    for (const Placement::Place& place : places_) seen.push_back(place.claim.id);
    Await(registry_.Announce(id, status, seen));
  }

  void Ask(const std::string& tenant) {
    placement_.AddTenant(Tenant(tenant));
    tasks_.Spawn([this, tenant]() -> Task<> {
      places_.push_back(co_await placement_.Acquire(Tenant(tenant), {"base"}));
      served_.push_back(tenant);
    });
  }

  bool Serves(size_t count) {
    return Eventually([&] { return served_.size() == count; });
  }

  LocalServer nats_server_{LocalServer::kNats};
  LocalServer redis_{LocalServer::kRedis};
  Nats nats_{nats_server_.url()};
  Registry registry_{redis_.url(), 10min};
  Placement placement_{registry_, nats_};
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

}  // namespace
}  // namespace bulkhead
