#include "warmpool/sizing.h"

#include "model/config.h"
#include "tests/support/async.h"
#include "tests/support/pool_simulation.h"

namespace bulkhead {
namespace {

PoolStatus FleetOf(int workers, double load, double job_seconds = 1) {
  PoolStatus pool;
  for (int i = 0; i < workers; ++i) {
    WorkerStatus& worker = *pool.add_workers();
    worker.set_places(10);
    worker.set_load(load);
    worker.set_job_seconds(job_seconds);
  }
  return pool;
}

TEST(Sizing, MemoryLimitsJobsAndThenSlots) {
  const Config::Worker small = WithHostShare({}, {.memory_mib = 2048, .cores = 64});
  EXPECT_EQ(JobLimit(small), 2);
  EXPECT_EQ(SlotLimit(small.memory_mib()), 32);

  EXPECT_EQ(JobLimit(WithHostShare({}, {.memory_mib = 1 << 20, .cores = 8}, 2)), 16);
}

TEST(Sizing, OnlyBaseHasAFloorUnlessATemplateIsGivenBounds) {
  const Config config =
      ParseConfig("pool.min_ready = 20\npool.templates.web.min_ready = 2", "", {});
  const auto bounds = [&](const char* name) {
    return std::pair(PoolLimitsOf(config, name).least, PoolLimitsOf(config, name).most);
  };
  EXPECT_EQ(bounds("base"), std::pair(20U, 20U));
  EXPECT_EQ(bounds("data"), std::pair(0U, 20U));
  EXPECT_EQ(bounds("web"), std::pair(2U, 20U));
}

TEST(PoolSizing, GrowsWithRateBurstsAndRefillTimeWithinItsBounds) {
  const PoolLimits limits{.least = 0, .most = 40, .keep_warm = 1min};
  const uint32_t usual = TargetSlots({1, 1, 0s}, 400ms, limits);
  EXPECT_GT(TargetSlots({2, 1, 0s}, 400ms, limits), usual);
  EXPECT_GT(TargetSlots({1, 3, 0s}, 400ms, limits), usual);
  EXPECT_LT(TargetSlots({1, 1, 0s}, 20ms, limits), usual);
  EXPECT_EQ(TargetSlots({1e6, 1, 0s}, 400ms, limits), 40);
  EXPECT_EQ(TargetSlots({0, 1, 59s}, 400ms, limits), 1);
  EXPECT_EQ(TargetSlots({0, 1, 61s}, 400ms, limits), 0);
  EXPECT_EQ(TargetSlots({}, 400ms, {.least = 3, .most = 9}), 3);
}

TEST(PoolSizing, SteadyJobsHit) { EXPECT_GE(SimulateSizedPool(Trace::Steady(1)).hit_rate, 0.99); }

TEST(PoolSizing, AWorkingDayHitsWithHalfTheIdleSlotsOfAFixedPoolThatDoesAsWell) {
  const Trace day = Trace::Daily(1);
  const PoolHistory sized = SimulateSizedPool(day);
  const PoolHistory fixed = SimulateFixedPool(day, SmallestFixedPool(day, sized.hit_rate));
  EXPECT_GE(sized.hit_rate, 0.99);
  EXPECT_LE(sized.idle_slot_seconds, fixed.idle_slot_seconds / 2);
}

TEST(PoolSizing, BurstsMostlyHitThoughTheirAverageRateIsLow) {
  EXPECT_GE(SimulateSizedPool(Trace::Bursty(1)).hit_rate, 0.95);
}

TEST(PoolSizing, ARareTemplateMostlyHasNoSlot) {
  EXPECT_LT(SimulateSizedPool(Trace::Rare(1)).idle_slot_seconds, Seconds(Trace::kLength) / 4);
}

TEST(FleetSizing, AWorkersLoadIsOfWhatItLacksMost) {
  const Config::Worker worker = WithHostShare({}, {.memory_mib = 12800, .cores = 2});
  EXPECT_DOUBLE_EQ(LoadOf(worker, {.jobs = 4, .charged = {.memory_mib = 960}}), 0.5);
  EXPECT_DOUBLE_EQ(LoadOf(worker, {.jobs = 4, .charged = {.memory_mib = 6720}, .slots_wanted = 10}),
                   0.75);
  EXPECT_DOUBLE_EQ(LoadOf(worker, {.charged = {.vcpus = 8}}), 0.25);
  EXPECT_DOUBLE_EQ(LoadOf(worker, {.jobs = 4, .refill_load = 1.5}), 1.5);
}

TEST(FleetSizing, FollowsLoadAndBacklogWithinItsBounds) {
  Config::Fleet fleet;
  fleet.set_target_load_percent(50);
  EXPECT_EQ(WorkersWanted(FleetOf(8, 0.5), 0, fleet), 8);
  EXPECT_EQ(WorkersWanted(FleetOf(8, 0.125), 0, fleet), 2);
  EXPECT_EQ(WorkersWanted(FleetOf(8, 1, /*job_seconds=*/6), 190, fleet), 20);
  EXPECT_EQ(WorkersWanted(FleetOf(8, 1, /*job_seconds=*/3600), 19, fleet), 20);
  EXPECT_EQ(WorkersWanted(FleetOf(8, 1), 1'000'000'000, fleet), 1000);
  EXPECT_EQ(WorkersWanted({}, 0, fleet), 1);
  fleet.set_min_workers(0);
  EXPECT_EQ(WorkersWanted({}, 0, fleet), 0);
  EXPECT_EQ(WorkersWanted({}, 1, fleet), 1);
}

}  // namespace
}  // namespace bulkhead
