#include "base/bytes.h"
#include "store/store.h"
#include "tests/simulation/simulation.h"
#include "warmpool/worker_links.h"

namespace bulkhead::simulation {
namespace {

// Submits the job, and returns the worker on which it then runs.
std::string Launch(Simulation& sim, const JobSpec& spec) {
  Await(sim.admin.Submit(spec));
  return sim.WorkerOf(spec.id());
}

// "OUTCOME in attempt N, started M times"
std::string EndOf(Simulation& sim, const std::string& id) {
  const Job job = Await(sim.admin.AwaitEnd(id));
  return Format("{} in attempt {}, started {}", Result::Outcome_Name(job.result().outcome()),
                job.attempts(), sim.ledger.starts(id));
}

TEST(SimulatedJob, GoesFromRestOrNatsToAResultOnBoth) {
  Simulation sim;
  Await(sim.admin.Submit(Work("rest")));
  Await(sim.admin.SubmitOverNats(Work("nats")));
  for (const std::string id : {"rest", "nats"}) {
    EXPECT_EQ(EndOf(sim, id), "EXITED in attempt 1, started 1");
    EXPECT_EQ(DiaryIn(Await(sim.admin.GetJob(id)).result()), id + ' ') << "its VM was fresh";
  }
  sim.ExpectNoLeaks();
  EXPECT_EQ(sim.admin.published().size(), 2);
}

TEST(SimulatedJob, RunsAgainIfItsWorkerDiesUnlessItMayHaveHadEffects) {
  Simulation sim({.workers = 1});
  sim.ledger.Allow("pure", 2);
  Launch(sim, Work("pure", 5s));
  Launch(sim, WithEgress(Work("online", 5s)));
  sim.fleet.Kill("worker-1");
  sim.fleet.Start("worker-1");
  EXPECT_EQ(EndOf(sim, "pure"), "EXITED in attempt 2, started 2");
  EXPECT_EQ(EndOf(sim, "online"), "LOST in attempt 1, started 1");
  sim.ExpectNoLeaks();
}

TEST(SimulatedJob, IsLostOnceItsVmmHasDiedInEveryAttempt) {
  Simulation sim;
  JobSpec spec = Work("doomed", 5s);
  spec.set_max_attempts(3);
  sim.ledger.Allow("doomed", 3);
  Await(sim.admin.Submit(spec));
  for (int attempt = 0; attempt < 3; ++attempt) sim.KillVmmOf("doomed");
  EXPECT_EQ(EndOf(sim, "doomed"), "LOST in attempt 3, started 3");
  sim.ExpectNoLeaks();
}

TEST(SimulatedJob, IsNotStartedAgainByALateRequestForTheAttemptWhoseVmmDied) {
  Simulation sim({.workers = 1});
  Launch(sim, WithEgress(Work("once", 5s)));
  sim.fleet.Kill("dispatcher-1");
  sim.KillVmmOf("once");

  Store store(sim.fleet.config("dispatcher-1"));
  Await(store.Open());
  const JobKey key{Tenant("default"), JobId("once")};
  const StoredJob running = Await(store.jobs.Find(key)).value();
  WorkerLinks links(store.leases);
  WorkerRequest request = RequestAbout(key);
  request.set_await_job(true);
  ASSERT_TRUE(Eventually([&] { return !Await(links.Poll(running->worker(), request)).running(); }));

  request.set_revision(running.revision - 1);
  JobRecord& outdated = *request.mutable_start_job()->mutable_record() = running.value;
  outdated.mutable_job()->set_state(Job::QUEUED);
  outdated.mutable_job()->set_attempts(0);
  EXPECT_FALSE(Await(links.Poll(running->worker(), request)).running());
  sim.fleet.Start("dispatcher-1");
  EXPECT_EQ(EndOf(sim, "once"), "LOST in attempt 1, started 1");
}

TEST(SimulatedJob, RunsOnWhileTheApiAndTheDispatcherAreDead) {
  Simulation sim;
  Launch(sim, WithEgress(Work("job", 2s)));
  for (const char* host : {"api-1", "dispatcher-1"}) sim.fleet.Kill(host);
  ASSERT_TRUE(Eventually([&] { return sim.ledger.VmsOf("job").empty(); }));
  for (const char* host : {"api-1", "dispatcher-1"}) sim.fleet.Start(host);
  EXPECT_EQ(EndOf(sim, "job"), "EXITED in attempt 1, started 1");
  EXPECT_TRUE(Eventually([&] { return sim.admin.published().contains("job"); }));
  sim.ExpectNoLeaks();
}

TEST(SimulatedJob, WithEgressIsSuspendedWhileNatsIsAwayAndThenGoesOn) {
  Simulation sim({.workers = 1});
  Launch(sim, WithEgress(Work("online", 20s)));
  Launch(sim, Work("pure", 20s));
  sim.world.nats.down.Begin();
  sim.world.nats.Crash();
  ASSERT_TRUE(Eventually([&] { return !sim.Runs("worker-1", "online"); }, 15s));
  EXPECT_TRUE(sim.Runs("worker-1", "pure"));
  Await(Sleep(20s));
  sim.world.nats.down.End();
  EXPECT_EQ(EndOf(sim, "online"), "EXITED in attempt 1, started 1");
  EXPECT_EQ(EndOf(sim, "pure"), "EXITED in attempt 1, started 1");
}

TEST(SimulatedJob, ThatWasGivenToAnotherNeverGoesOnWhereItWasCutOff) {
  Simulation sim;
  JobSpec spec = WithEgress(Work("job", 30s));
  spec.set_max_attempts(2);
  sim.ledger.Allow("job", 2);
  const std::string first = Launch(sim, spec);
  sim.Isolate(first);
  ASSERT_TRUE(Eventually([&] { return sim.ledger.starts("job") == 2; }));
  sim.Rejoin(first);
  EXPECT_EQ(EndOf(sim, "job"), "EXITED in attempt 2, started 2");
  sim.ExpectNoLeaks();
}

TEST(SimulatedJob, OfASilentWorkerIsGivenUpWithinOnePollOfItsLeasesEnd) {
  for (Duration phase = 0ms; phase < 3s; phase += 500ms) {
    Simulation sim({.workers = 1});
    Store store(sim.fleet.config("dispatcher-1"));
    Await(store.Open());
    Launch(sim, WithEgress(Work("job", 30s)));
    const WorkerId worker =
        Await(store.jobs.Find({Tenant("default"), JobId("job")}))->value.worker();
    Await(Sleep(phase));
    sim.Isolate("worker-1");
    ASSERT_TRUE(Eventually([&] { return !Await(store.leases.Find(worker)); }));
    const Time lapsed = Now();
    EXPECT_EQ(EndOf(sim, "job"), "LOST in attempt 1, started 1");
    EXPECT_LT(Now() - lapsed, 3500ms);
  }
}

TEST(SimulatedJob, EndsOnADrainingWorkerWhichTakesNoMore) {
  Simulation sim;
  const std::string leaving = Launch(sim, WithEgress(Work("early", 5s)));
  TaskSet drain;
  drain.Spawn(sim.fleet.Drain(leaving));
  Await(Sleep(100ms));
  for (const char* id : {"a", "b", "c"}) EXPECT_NE(Launch(sim, Work(id, 2s)), leaving);
  Await(drain.Join());
  EXPECT_EQ(EndOf(sim, "early"), "EXITED in attempt 1, started 1");
}

TEST(SimulatedJob, KeepsALargeResultThroughFullDisks) {
  Simulation sim;
  Launch(sim,
         Work("first", 10ms, 100_KiB));  // Or else it is the tenant's key that cannot be stored.
  EndOf(sim, "first");
  Launch(sim, Work("loud", 1s, 100_KiB));
  for (Trouble* disk : {&sim.world.blobs_full, &sim.world.nats.disk_full}) disk->Begin();
  for (Trouble* disk : {&sim.world.blobs_full, &sim.world.nats.disk_full}) {
    Await(Sleep(5s));
    EXPECT_TRUE(disk->End());
  }
  EXPECT_EQ(EndOf(sim, "loud"), "EXITED in attempt 1, started 1");
  EXPECT_GT(Await(sim.admin.GetJob("loud")).result().stdout().size(), 100_KiB);
}

TEST(SimulatedJob, EndsAtItsTimeoutOrWhenItIsCancelled) {
  Simulation sim({.workers = 1,
                  .configure = [](Config& config) { config.mutable_worker()->set_max_jobs(2); }});
  JobSpec slow = Work("slow", 1h);
  slow.set_timeout_ms(3000);
  Launch(sim, slow);
  Launch(sim, Work("running", 1h));
  Await(sim.admin.Submit(Work("queued")));
  for (const char* id : {"queued", "running"}) Await(sim.admin.Cancel(id));
  EXPECT_EQ(EndOf(sim, "queued"), "CANCELLED in attempt 0, started 0");
  EXPECT_EQ(EndOf(sim, "running"), "CANCELLED in attempt 1, started 1");
  EXPECT_EQ(EndOf(sim, "slow"), "TIMED_OUT in attempt 1, started 1");
  sim.ExpectNoLeaks();
}

TEST(SimulatedJob, WaitsForItsTenantsQuota) {
  Simulation sim({.configure = [](Config& config) { config.mutable_quota()->set_max_vms(2); }});
  for (int i = 0; i < 6; ++i) Await(sim.admin.Submit(Work(Format("job-{}", i), 1s)));
  ptrdiff_t most = 0;
  ASSERT_TRUE(Eventually([&] {
    most = std::max(most, std::ranges::count_if(sim.ledger.vms(), &Ledger::Vm::in_use));
    return sim.admin.published().size() == 6;
  }));
  EXPECT_EQ(most, 2);
}

TEST(SimulatedJob, OfANewcomerOvertakesAnothersBacklog) {
  Simulation sim({.workers = 1});
  User& newcomer = sim.AddTenant("newcomer");
  for (int i = 0; i < 20; ++i) Await(sim.admin.Submit(Work(Format("backlog-{}", i), 10s)));
  Await(Sleep(1s));
  Await(newcomer.Submit(Work("first")));
  Await(newcomer.AwaitEnd("first"));
  EXPECT_THAT(sim.admin.published(), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::simulation
