#include "tests/simulation/simulation.h"

namespace bulkhead::simulation {
namespace {

// A sandbox in which the program "first" has run.
struct UsedSandbox {
  explicit UsedSandbox(Simulation& simulation, const SandboxSpec& spec = {})
      : user(simulation.admin), id(Await(user.Create(spec)).id()) {
    Run("first");
  }

  // Returns the diary.
  std::string Run(const std::string& name) { return DiaryIn(Await(user.Exec(id, Work(name)))); }
  Sandbox Get() { return Await(user.GetSandbox(id)); }

  User& user;
  std::string id;
};

TEST(SimulatedSandbox, GivesItsRoomBackWhilePausedAndRemembers) {
  Simulation sim;
  UsedSandbox sandbox(sim);
  EXPECT_EQ(Await(sim.admin.Pause(sandbox.id)).state(), Sandbox::PAUSED);
  sim.ExpectNoLeaks();
  EXPECT_EQ(Await(sim.admin.Resume(sandbox.id)).state(), Sandbox::RUNNING);
  EXPECT_EQ(sandbox.Run("resumed"), "first resumed ");

  Await(sim.admin.Pause(sandbox.id));
  JobSpec job = Work("job");
  job.set_sandbox_id(sandbox.id);
  Await(sim.admin.Submit(job));
  EXPECT_EQ(DiaryIn(Await(sim.admin.AwaitEnd("job")).result()), "first resumed job ");
  Await(sim.admin.Delete(sandbox.id));
  sim.ExpectNoLeaks();
}

TEST(SimulatedSandbox, PartsWithItsForkAndRollsBack) {
  Simulation sim;
  UsedSandbox sandbox(sim);
  const Snapshot snapshot = Await(sim.admin.TakeSnapshot(sandbox.id));
  sandbox.Run("second");
  const Sandbox fork = Await(sim.admin.Fork(sandbox.id));
  Await(sim.admin.RollBack(sandbox.id, snapshot.id()));
  EXPECT_EQ(sandbox.Run("source"), "first source ");
  Await(sim.admin.Delete(sandbox.id));
  EXPECT_EQ(DiaryIn(Await(sim.admin.Exec(fork.id(), Work("fork")))), "first second fork ");
  Await(sim.admin.Delete(fork.id()));
  sim.ExpectNoLeaks();
}

TEST(SimulatedSandbox, ComesBackUnaskedFromItsLastSnapshotIfItsVmmOrWorkerDies) {
  Simulation sim;
  UsedSandbox sandbox(sim);
  Await(sim.admin.TakeSnapshot(sandbox.id));
  const auto recovered = [&](uint32_t times) {
    const Sandbox now = sandbox.Get();
    return now.state() == Sandbox::RUNNING && now.recovery().count() == times;
  };
  sandbox.Run("unsaved");
  sim.KillVmmOf(sandbox.id);
  ASSERT_TRUE(Eventually([&] { return recovered(1); }));
  EXPECT_EQ(sandbox.Run("second"), "first second ");

  sim.fleet.Kill(sim.WorkerOf(sandbox.id));
  Await(Sleep(20s));  // Nobody asks meanwhile.
  EXPECT_TRUE(recovered(2));
  EXPECT_EQ(sandbox.Run("third"), "first third ");
}

TEST(SimulatedSandbox, IsSuspendedWhileNatsIsAwayAndLosesNothing) {
  Simulation sim;
  UsedSandbox sandbox(sim);
  const std::string worker = sim.WorkerOf(sandbox.id);
  sim.world.nats.disk_full.Begin();
  ASSERT_TRUE(Eventually([&] { return !sim.Runs(worker, sandbox.id); }, 15s));
  Await(Sleep(20s));
  sim.world.nats.disk_full.End();
  ASSERT_TRUE(Eventually([&] { return sim.Runs(worker, sandbox.id); }));
  EXPECT_EQ(sandbox.Run("second"), "first second ");
  EXPECT_EQ(sandbox.Get().recovery().count(), 0);
}

TEST(SimulatedSandbox, ThatWasRecoveredElsewhereEndsWhereItWasCutOff) {
  Simulation sim;
  UsedSandbox sandbox(sim);
  Await(sim.admin.TakeSnapshot(sandbox.id));
  const std::string first = sim.WorkerOf(sandbox.id);
  sim.Isolate(first);
  Await(Sleep(20s));
  EXPECT_EQ(sandbox.Run("second"), "first second ");
  EXPECT_EQ(sim.ledger.VmsOf(sandbox.id).size(), 2);
  sim.Rejoin(first);
  ASSERT_TRUE(Eventually([&] { return sim.ledger.VmsOf(sandbox.id).size() == 1; }));
  EXPECT_NE(sim.WorkerOf(sandbox.id), first);
  Await(sim.admin.Delete(sandbox.id));
  sim.ExpectNoLeaks();
}

TEST(SimulatedSandbox, MovesWholeFromADrainingWorker) {
  Simulation sim;
  UsedSandbox sandbox(sim);
  Await(sim.fleet.Drain(sim.WorkerOf(sandbox.id)));
  EXPECT_TRUE(Eventually([&] { return sandbox.Get().state() == Sandbox::RUNNING; }));
  EXPECT_EQ(sandbox.Run("second"), "first second ");
  EXPECT_EQ(sandbox.Get().recovery().count(), 0);
}

TEST(SimulatedSandbox, RunsOnIfItCannotBeSaved) {
  Simulation sim({.workers = 1});
  UsedSandbox sandbox(sim);
  for (Trouble* trouble : {&sim.fleet.vm_faults("worker-1").saves_fail, &sim.world.blobs_full}) {
    trouble->Begin();
    EXPECT_NE(ErrorOf(sim.admin.Pause(sandbox.id)), "no error");
    EXPECT_TRUE(trouble->End());
    EXPECT_TRUE(sim.Runs("worker-1", sandbox.id));
  }
  EXPECT_EQ(sandbox.Run("second"), "first second ");
}

TEST(SimulatedSandbox, ExpiresWhetherItRunsOrIsPaused) {
  Simulation sim;
  SandboxSpec spec;
  spec.set_ttl_ms(5000);
  UsedSandbox running(sim, spec);
  const std::string paused = Await(sim.admin.Create(spec)).id();
  Await(sim.admin.Pause(paused));
  spec.set_pause_on_expiry(true);
  const std::string kept = Await(sim.admin.Create(spec)).id();

  Await(Sleep(4s));
  EXPECT_EQ(running.Get().state(), Sandbox::RUNNING);
  Await(Sleep(4s));
  for (const std::string& id : {running.id, paused})
    EXPECT_THAT(ErrorOf(sim.admin.GetSandbox(id)), StartsWith("NOT_FOUND"));
  EXPECT_EQ(Await(sim.admin.GetSandbox(kept)).state(), Sandbox::PAUSED);
  sim.ExpectNoLeaks();
}

TEST(SimulatedSandbox, IsRefusedBeyondItsTenantsQuotaUntilAnotherPauses) {
  Simulation sim({.configure = [](Config& config) { config.mutable_quota()->set_max_vms(1); }});
  UsedSandbox sandbox(sim);
  EXPECT_THAT(ErrorOf(sim.admin.Create()),
              AllOf(StartsWith("RESOURCE_EXHAUSTED"), HasSubstr("quota")));
  EXPECT_EQ(Await(sim.AddTenant("other").Create()).state(), Sandbox::RUNNING);
  Await(sim.admin.Pause(sandbox.id));
  EXPECT_EQ(Await(sim.admin.Create()).state(), Sandbox::RUNNING);
}

}  // namespace
}  // namespace bulkhead::simulation
