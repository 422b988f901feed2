#include "base/http/memory_budget.h"

#include <list>

#include "base/bytes.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

// A request that wants one amount after another, and holds the last until it is ended or dropped.
struct Claimant {
  Claimant(std::shared_ptr<MemoryBudget> budget, std::string tenant, Reservation::Terms terms)
      : account{std::move(budget),
                std::shared_ptr<MemoryHolder>(new MemoryHolder{std::move(tenant)})},
        reservation(account, terms) {
    tasks.Spawn([this]() -> Task<> {
      co_await account.holder->dropped.Wait();
      reservation.Set(0);
      state = "dropped";
    });
  }

  Claimant& Want(size_t mib) {
    state = "waiting";
    tasks.Spawn([this, mib]() -> Task<> {
      const auto error = co_await Failure(reservation.Grow(mib * 1_MiB));
      state = error ? CodeName(error->code()) : "granted";
      if (error) reservation.Set(0);
    });
    Await(Sleep(0ms));
    return *this;
  }

  [[nodiscard]] bool Becomes(std::string_view wanted) const {
    return Eventually([&] { return state == wanted; });
  }

  MemoryAccount account;
  Reservation reservation;
  std::string state;
  TaskSet tasks;
};

class Memory : public testing::Test {
 protected:
  void Limit(MemoryBudget::Limits limits) { budget_ = std::make_shared<MemoryBudget>(limits); }

  Claimant& Claim(const std::string& tenant, size_t mib,
                  Reservation::Terms terms = Reservation::kFirm) {
    return claimants_.emplace_back(budget_, tenant, terms).Want(mib);
  }

  std::shared_ptr<MemoryBudget> budget_{new MemoryBudget({100_MiB, 1ms, 1h})};
  std::list<Claimant> claimants_;
};

TEST_F(Memory, GoesFirstToTheTenantThatHoldsLeast) {
  Claim("greedy", 50);
  Claimant& ending = Claim("greedy", 50);
  const Claimant& earlier = Claim("greedy", 50);
  const Claimant& modest = Claim("modest", 50);
  EXPECT_EQ(Claim("light", 2).state, "waiting");  // It is not small enough to pass the queue.
  claimants_.pop_back();
  EXPECT_EQ(Claim("light", 1).state, "granted");
  claimants_.pop_back();
  ending.reservation.Set(0);
  EXPECT_TRUE(modest.Becomes("granted"));
  EXPECT_EQ(earlier.state, "waiting");
}

TEST_F(Memory, IsTakenFromAStalledClientButNotFromOneThatIsServed) {
  const Claimant& served = Claim("a", 40);
  Claimant& stalled = Claim("a", 40);
  stalled.account.holder->idle_since = Now();
  EXPECT_TRUE(Claim("a", 40).Becomes("granted"));
  EXPECT_EQ(stalled.state, "dropped");
  EXPECT_EQ(served.state, "granted");
}

TEST_F(Memory, IsRevokedForAnotherTenantButNotForTheSame) {
  const Claimant& hog = Claim("hog", 90, Reservation::kRevocable);
  Claim("hog", 20);
  Await(Sleep(50ms));
  EXPECT_EQ(hog.state, "granted");
  EXPECT_TRUE(Claim("other", 95).Becomes("granted"));
  EXPECT_EQ(hog.state, "dropped");
}

TEST_F(Memory, IsRefusedToTheLaterOfTwoWhoWaitForEachOther) {
  Claimant& earlier = Claim("a", 40);
  Claimant& later = Claim("a", 40);
  later.Want(80);
  EXPECT_TRUE(earlier.Want(80).Becomes("granted"));
  EXPECT_EQ(later.state, "RESOURCE_EXHAUSTED");
}

TEST_F(Memory, IsRefusedBeyondTheLimitTheQueueOrTheTimeout) {
  Limit({100_MiB, 1ms, 1h, /*queue=*/4});
  EXPECT_EQ(Claim("a", 101).state, "TOO_LARGE");
  Claim("a", 100);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Claim("a", 10).state, "waiting");
  EXPECT_EQ(Claim("a", 10).state, "RESOURCE_EXHAUSTED");
  EXPECT_EQ(Claim("b", 10).state, "waiting");

  Limit({100_MiB, 1ms, /*timeout=*/10ms});
  Claim("a", 100);
  EXPECT_TRUE(Claim("a", 10).Becomes("RESOURCE_EXHAUSTED"));
}

TEST_F(Memory, IsNeverOverspentAndEveryRequestEnds) {
  CheckProperty([&] {
    std::vector<Task<>> requests;
    size_t peak = 0;
    const auto request = [&](std::string tenant, std::vector<size_t> steps) -> Task<> {
      Reservation memory({budget_, std::shared_ptr<MemoryHolder>(new MemoryHolder{tenant})});
      for (const size_t mib : steps) {
        if (co_await Failure(memory.Grow(memory.bytes() + mib * 1_MiB))) co_return;
        peak = std::max(peak, budget_->used());
        co_await Yield();
      }
    };
    for (int i = *rc::gen::inRange(1, 20); i > 0; --i) {
      requests.push_back(
          request(*rc::gen::element<std::string>("a", "b", "c"),
                  *rc::gen::container<std::vector<size_t>>(3, rc::gen::inRange<size_t>(0, 40))));
    }
    Await(All(std::move(requests)));
    RC_ASSERT(peak <= 100_MiB + 100_MiB / 16);
    RC_ASSERT(budget_->used() == size_t{0});
  });
}

}  // namespace
}  // namespace bulkhead
