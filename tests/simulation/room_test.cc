// Sizes, quotas and waiting.
#include "model/resources.h"
#include "tests/simulation/simulation.h"

namespace bulkhead::simulation {
namespace {

template <class Spec>
Spec Sized(Resources size, Spec spec = {}) {
  SetSize(spec, size);
  return spec;
}

SandboxUpdate RebootAt(Resources size) {
  SandboxUpdate update = Sized<SandboxUpdate>(size);
  update.set_reboot(true);
  return update;
}

Fleet::Plan OneWorkerOf(uint32_t memory_mib) {
  return {.workers = 1, .configure = [=](Config& config) {
            config.mutable_worker()->set_memory_mib(memory_mib);
          }};
}

Result::Outcome OutcomeOf(User& user, const JobSpec& spec) {
  Await(user.Submit(spec));
  return Await(WithDeadline(5s, "the job", user.AwaitEnd(spec.id()))).result().outcome();
}

// As its VM really is.
Resources TrueSizeOf(Simulation& sim, const std::string& id) {
  Await(sim.admin.Exec(id, Work(Format("probe-{}", sim.world.chance.Next()))));
  return SizeOf(sim.ledger.VmsOf(id).at(0)->size);
}

TEST(SimulatedRoom, ASizeThatNoWorkerCouldHoldIsRefusedAtOnceWithTheLargestThatFits) {
  Simulation sim(OneWorkerOf(900));
  const Stopwatch stopwatch;
  const auto refused = AllOf(StartsWith("INVALID_ARGUMENT"),
                             HasSubstr("8 vCPUs, 804 MiB of memory and 6144 MiB of disk"));
  for (const Resources size :
       {Resources{.vcpus = 9}, Resources{.memory_mib = 806}, Resources{.disk_mib = 128 << 10}}) {
    EXPECT_THAT(ErrorOf(sim.admin.Submit(Sized(size, Work("vast")))), refused);
    EXPECT_THAT(ErrorOf(sim.admin.Create(Sized<SandboxSpec>(size))), refused);
  }
  Await(sim.admin.SubmitOverNats(Sized({.memory_mib = 806}, Work("vast"))));
  EXPECT_THAT(Await(sim.admin.AwaitEnd("vast")).result().error(), HasSubstr("804 MiB"));
  EXPECT_LT(stopwatch.Elapsed(), 1s);
  EXPECT_EQ(OutcomeOf(sim.admin, Sized({8, 804, 6144}, Work("largest"))), Result::EXITED);
  sim.ExpectNoLeaks();
}

TEST(SimulatedRoom, AFleetScaledToZeroQueuesAndThenRunsWhatFits) {
  Simulation sim(OneWorkerOf(900));
  Await(sim.fleet.Drain("worker-1"));
  Await(sim.admin.Submit(Sized({.memory_mib = 4096}, Work("vast"))));
  Await(sim.admin.Submit(Sized({.memory_mib = 800}, Work("large"))));
  Await(Sleep(2min));
  EXPECT_EQ(Await(sim.admin.GetJob("vast")).state(), Job::QUEUED);
  sim.fleet.Start("worker-1");
  EXPECT_EQ(Await(sim.admin.AwaitEnd("large")).result().outcome(), Result::EXITED);
  EXPECT_EQ(Await(sim.admin.AwaitEnd("vast")).result().outcome(), Result::REJECTED);
}

TEST(SimulatedRoom, LargeJobsThatWaitHoldUpNoSmallOneAndLeaveWhenCancelled) {
  Simulation sim(OneWorkerOf(1300));
  const std::string sandbox = Await(sim.admin.Create()).id();
  for (int i = 0; i < 100; ++i)
    Await(sim.admin.Submit(Sized({.memory_mib = 1024}, Work(Format("large-{}", i)))));
  EXPECT_EQ(OutcomeOf(sim.admin, Work("small")), Result::EXITED);
  for (int i = 0; i < 100; ++i) Await(sim.admin.Cancel(Format("large-{}", i)));
  EXPECT_TRUE(Eventually(
      [&] {
        return Await(sim.admin.Call<PoolStatus>("GET", "/v1/pool")).queues(0).unfinished() == 0;
      },
      5s));
  Await(sim.admin.Delete(sandbox));
  sim.ExpectNoLeaks();
}

TEST(SimulatedRoom, AJobInASandboxNeedsNoMemoryAndASandboxNoPlaceForAJob) {
  Simulation sim({.workers = 1, .configure = [](Config& config) {
                    config.mutable_worker()->set_memory_mib(1216);
                    config.mutable_worker()->set_max_jobs(1);
                  }});
  Await(sim.admin.Submit(Work("long", 50s)));
  sim.WorkerOf("long");
  JobSpec job = Work("inside");
  job.set_sandbox_id(Await(sim.admin.Create()).id());
  Await(sim.admin.Cancel("long"));
  Await(sim.admin.Create());
  for (int i = 0; i < 40; ++i) Await(sim.admin.Submit(Work(Format("outside-{}", i))));
  EXPECT_EQ(OutcomeOf(sim.admin, job), Result::EXITED);
}

TEST(SimulatedRoom, AWorkerRefusesWhatDoesNotFitWhateverPlacementBelieves) {
  Simulation sim(OneWorkerOf(700));
  int created = 0;
  const auto create = [&]() -> Task<> {
    if (!co_await Failure(sim.admin.Create())) ++created;
  };
  // The first claim expires while its sandbox cannot be stored, so the same room is claimed again.
  TaskSet creating;
  sim.world.nats.disk_full.Begin();
  creating.Spawn(create());
  Await(Sleep(6s));
  sim.world.nats.disk_full.End();
  creating.Spawn(create());
  Await(creating.Join());
  EXPECT_EQ(created, 1);
}

TEST(SimulatedRoom, ARollbackOrGrowthBeyondTheQuotaIsRefusedAndLosesNothing) {
  Simulation sim({.configure = [](Config& config) {
    config.mutable_quota()->set_max_memory_mib(1100);
    config.mutable_quota()->set_max_disk_mib(5000);
  }});
  const std::string large = Await(sim.admin.Create(Sized<SandboxSpec>({.memory_mib = 1024}))).id();
  const std::string snapshot = Await(sim.admin.TakeSnapshot(large)).id();
  Await(sim.admin.Delete(large));
  const std::array ids = {Await(sim.admin.Create()).id(), Await(sim.admin.Create()).id()};
  Await(sim.admin.Exec(ids[0], Work("before")));

  const auto refused = AllOf(StartsWith("RESOURCE_EXHAUSTED"), HasSubstr("quota"));
  for (const std::string& id : ids) EXPECT_THAT(ErrorOf(sim.admin.RollBack(id, snapshot)), refused);
  EXPECT_THAT(ErrorOf(sim.admin.Update(ids[0], Sized<SandboxUpdate>({.disk_mib = 4096}))), refused);
  EXPECT_THAT(ErrorOf(sim.admin.Update(ids[0], RebootAt({.memory_mib = 1024}))), refused);
  EXPECT_EQ(Await(sim.admin.GetSandbox(ids[0])).state(), Sandbox::RUNNING);
  EXPECT_EQ(DiaryIn(Await(sim.admin.Exec(ids[0], Work("after")))), "before after ");
  EXPECT_EQ(TrueSizeOf(sim, ids[0]), (Resources{1, 512, 2048}));

  Await(sim.admin.Delete(ids[1]));
  Await(sim.admin.RollBack(ids[0], snapshot));
  EXPECT_EQ(TrueSizeOf(sim, ids[0]), (Resources{1, 1024, 2048}));
  Await(sim.admin.Delete(ids[0]));
  sim.ExpectNoLeaks();
}

TEST(SimulatedRoom, ASandboxGrowsWhetherItRunsOrNotAndKeepsItsSizeThroughACrash) {
  Simulation sim;
  const std::string id = Await(sim.admin.Create()).id();
  const auto change = [&](const SandboxUpdate& update) {
    return ErrorOf(sim.admin.Update(id, update));
  };
  EXPECT_THAT(change(Sized<SandboxUpdate>({.vcpus = 2})),
              AllOf(StartsWith("CONFLICT"), HasSubstr("reboot")));
  EXPECT_THAT(change(Sized<SandboxUpdate>({.disk_mib = 1024})), HasSubstr("cannot shrink"));
  EXPECT_EQ(change(RebootAt({2, 1024})), "no error");
  EXPECT_EQ(change(Sized<SandboxUpdate>({.disk_mib = 3000})), "no error");
  EXPECT_EQ(TrueSizeOf(sim, id), (Resources{2, 1024, 3000}));

  sim.KillVmmOf(id);
  EXPECT_EQ(TrueSizeOf(sim, id), (Resources{2, 1024, 3000}));
  Await(sim.admin.Pause(id));
  EXPECT_EQ(change(Sized<SandboxUpdate>({.disk_mib = 4000})), "no error");
  EXPECT_EQ(TrueSizeOf(sim, id), (Resources{2, 1024, 4000}));
  EXPECT_EQ(SizeOf(Await(sim.admin.GetSandbox(id))), (Resources{2, 1024, 4000}));
}

TEST(SimulatedRoom, TenantsThatWaitForSandboxesAreServedInTurn) {
  Simulation sim(OneWorkerOf(700));
  User& modest = sim.AddTenant("modest");
  const std::string first = Await(sim.admin.Create()).id();
  EXPECT_THAT(ErrorOf(modest.Create({}, "?wait=1")), StartsWith("RESOURCE_EXHAUSTED"));

  std::string order;
  const auto use = [&](User& user, char letter) -> Task<> {
    SandboxSpec spec;
    spec.set_ttl_ms(5000);
    const Sandbox sandbox = co_await user.Create(spec, "?wait=100");
    EXPECT_GT(FromTimestamp(sandbox.expires_at()), WallNow() + 4s) << "waiting is not living";
    order += letter;
  };
  TaskSet waiting;
  for (int i = 0; i < 4; ++i) waiting.Spawn(use(sim.admin, 'g'));
  Await(Sleep(1s));
  for (int i = 0; i < 2; ++i) waiting.Spawn(use(modest, 'm'));
  Await(Sleep(20s));
  Await(sim.admin.Delete(first));
  Await(waiting.Join());
  EXPECT_EQ(order, "mgmggg");
}

TEST(SimulatedRoom, ResumeAndForkWaitTooButNotForAClientThatHasGone) {
  Simulation sim(OneWorkerOf(1300));
  const std::string paused = Await(sim.admin.Create()).id();
  Await(sim.admin.Pause(paused));
  SandboxSpec brief;
  for (const uint32_t ttl_ms : {30'000, 60'000}) {
    brief.set_ttl_ms(ttl_ms);
    Await(sim.admin.Create(brief));
  }
  EXPECT_FALSE(Await(Within(1s, sim.admin.Create({}, "?wait=100"))).has_value());
  EXPECT_EQ(Await(sim.admin.Resume(paused, "?wait=100")).state(), Sandbox::RUNNING);
  Await(sim.admin.Call<SandboxList>("POST", "/v1/sandboxes/" + paused + "/fork?wait=100"));
  EXPECT_EQ(Await(sim.admin.Call<SandboxList>("GET", "/v1/sandboxes")).sandboxes_size(), 2);
}

}  // namespace
}  // namespace bulkhead::simulation
