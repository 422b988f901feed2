#include "schemas/batch.pb.h"
#include "tests/simulation/simulation.h"

namespace bulkhead::simulation {
namespace {

Batch SubmitBatch(Simulation& sim, const std::string& id, int jobs, Duration time,
                  Job::Priority priority = Job::NORMAL) {
  BatchSpec batch;
  batch.set_id(id);
  batch.mutable_defaults()->set_priority(priority);
  for (int i = 0; i < jobs; ++i) {
    JobSpec& job = *batch.add_jobs() = Work(Format("{}-{}", id, i), time);
    job.clear_id();
  }
  return Await(sim.admin.Call<Batch>("POST", "/v1/batches", ToJson(batch)));
}

Batch AwaitBatch(Simulation& sim, const std::string& id) {
  return Await(
      Retry([&] { return sim.admin.Call<Batch>("GET", "/v1/batches/" + id + "?wait=100"); }));
}

void OnePlace(Config& config) { config.mutable_worker()->set_max_jobs(1); }

TEST(SimulatedBatch, RunsEachJobOnceThoughItsDispatchersDie) {
  Simulation sim({.dispatchers = 2});
  SubmitBatch(sim, "b", 300, 200ms);
  for (const size_t finished : {20, 150, 290}) {
    ASSERT_TRUE(Eventually([&] { return sim.admin.published().size() >= finished; }));
    for (const std::string& host : sim.fleet.Hosts("dispatcher")) sim.fleet.Kill(host);
    for (const std::string& host : sim.fleet.Hosts("dispatcher")) sim.fleet.Start(host);
  }
  EXPECT_EQ(AwaitBatch(sim, "b").succeeded(), 300);
  for (int i = 0; i < 300; ++i) EXPECT_EQ(sim.ledger.starts(Format("b-{}", i)), 1);
  sim.ExpectNoLeaks();
}

TEST(SimulatedBatch, ACancelOutlastsTheDispatcherAndEndsWhatRunsAndWhatWaits) {
  Simulation sim({.workers = 1, .configure = OnePlace});
  SubmitBatch(sim, "b", 100, 50s);
  sim.WorkerOf("b-0");
  sim.fleet.Kill("dispatcher-1");
  Await(sim.admin.Call<Batch>("POST", "/v1/batches/b/cancel"));
  sim.fleet.Start("dispatcher-1");
  const Batch batch = AwaitBatch(sim, "b");
  EXPECT_EQ(batch.finished(), 100);
  EXPECT_EQ(batch.succeeded(), 0);
  EXPECT_EQ(Await(sim.admin.GetJob("b-99")).result().outcome(), Result::CANCELLED);
  EXPECT_EQ(sim.ledger.starts("b-1"), 0);
  sim.ExpectNoLeaks();
}

TEST(SimulatedPriority, AHigherJobStartsAtTheNextFreePlaceWhicheverDispatcherHasIt) {
  Simulation sim({.dispatchers = 2, .workers = 1, .configure = OnePlace});
  SubmitBatch(sim, "low", 200, 5s, Job::LOW);
  for (int i = 0; i < 100; ++i) Await(sim.admin.Submit(Work(Format("normal-{}", i), 5s)));
  for (int round = 0; round < 8; ++round) {
    const size_t before = sim.admin.published().size();
    ASSERT_TRUE(Eventually([&] { return sim.admin.published().size() > before; }));
    Await(Sleep(1s));
    JobSpec urgent = Work(Format("urgent-{}", round));
    urgent.set_priority(Job::HIGH);
    const Stopwatch waited;
    Await(sim.admin.Submit(urgent));
    Await(sim.admin.AwaitEnd(urgent.id()));
    EXPECT_LT(waited.Elapsed(), 5s) << "another job started before it";
    Await(Sleep(1s));
  }
  EXPECT_EQ(sim.ledger.starts("low-1"), 0);
}

}  // namespace
}  // namespace bulkhead::simulation
