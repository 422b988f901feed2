#include <cstdio>

#include "tests/simulation/random/faults.h"
#include "tests/simulation/random/job_load.h"
#include "tests/simulation/random/sandbox_load.h"

namespace bulkhead::simulation {
namespace {

struct Totals {
  uint64_t Faults() const {
    uint64_t sum = 0;
    for (const auto& [kind, count] : faults) sum += count;
    return sum;
  }

  FaultCounts faults;
  size_t jobs = 0;
  size_t execs = 0;
  Duration time{};
};

struct TenantLoad {
  TenantLoad(Simulation& simulation, const std::string& name)
      : user(simulation.AddTenant(name)),
        jobs(simulation, user, name + "-job", sandboxes),
        one(simulation, user, name + "-one", sandboxes),
        other(simulation, user, name + "-other", sandboxes) {}

  // Those whose creation or deletion was not answered.
  Task<> DeleteStrays() {
    const auto list = co_await user.Call<SandboxList>("GET", "/v1/sandboxes");
    for (const Sandbox& stray : list.sandboxes()) co_await user.Delete(stray.id());
  }

  Task<> KeepDeletingStrays() {
    for (;; co_await Sleep(5s)) co_await Failure(DeleteStrays());
  }

  User& user;
  std::set<std::string> sandboxes;
  JobLoad jobs;
  SandboxLoad one;
  SandboxLoad other;
};

// Two tenants work under faults for so long, and then all is checked. Returns the history's digest.
size_t RunSeed(uint64_t seed, Duration span, Totals& totals) {
  Simulation simulation({.apis = 2, .dispatchers = 2, .workers = 3}, seed);
  const Stopwatch elapsed;
  TenantLoad acme(simulation, "acme");
  TenantLoad zenith(simulation, "zenith");
  const Time end = Now() + span;
  const auto work = [&](TenantLoad& tenant) {
    return All(tenant.jobs.RunUntil(end), tenant.one.RunUntil(end), tenant.other.RunUntil(end));
  };
  Loop::Run(
      WithDeadline(span + 20min, "the run",
                   All(work(acme), work(zenith), InjectFaults(simulation, span, totals.faults))));

  Loop::Run(
      All(acme.one.Verify(), acme.other.Verify(), zenith.one.Verify(), zenith.other.Verify()));
  TaskSet tidying;
  for (TenantLoad* tenant : {&acme, &zenith}) tidying.Spawn(tenant->KeepDeletingStrays());
  Await(Sleep(10s));  // For dispatchers to take in what was published.
  for (TenantLoad* tenant : {&acme, &zenith}) {
    totals.jobs += Loop::Run(tenant->jobs.Verify());
    totals.execs += tenant->one.programs_run() + tenant->other.programs_run();
  }
  simulation.ExpectNoLeaks();
  totals.time += elapsed.Elapsed();
  return simulation.world.history.digest();
}

uint64_t SettingOr(const std::string& name, uint64_t otherwise) {
  return TestSetting(name).empty() ? otherwise : std::stoull(TestSetting(name));
}

// `./dev test --simulation` asks for more faults.
TEST(RandomSimulation, KeepsEveryPromiseUnderFaults) {
  const uint64_t first = SettingOr("SEED", 1);
  const uint64_t wanted = SettingOr("FAULTS", 200);
  Totals totals;
  uint64_t seed = first;
  for (; totals.Faults() < wanted; ++seed) {
    RunSeed(seed, 2min, totals);
    ASSERT_FALSE(HasFailure()) << "To see it again: BULKHEAD_TEST_TRACE=1 ./dev test --simulation "
                               << seed;
  }
  std::puts(Format("Seeds {} to {}: {} faults in {} simulated minutes; {} jobs and {} execs ran to "
                   "their end",
                   first, seed - 1, totals.Faults(), totals.time / 1min, totals.jobs, totals.execs)
                .c_str());
  for (const auto& [kind, count] : totals.faults) {
    std::puts(Format("{:8} {}", count, kind).c_str());
    EXPECT_GT(count, 0) << "no " << kind << " ever bit";
  }
  EXPECT_GT(totals.jobs, 0);
  EXPECT_GT(totals.execs, 0);
}

TEST(RandomSimulation, OneSeedGivesOneHistory) {
  Totals totals;
  const size_t history = RunSeed(1, 20s, totals);
  EXPECT_NE(RunSeed(2, 20s, totals), history);
  EXPECT_EQ(RunSeed(1, 20s, totals), history);
}

}  // namespace
}  // namespace bulkhead::simulation
