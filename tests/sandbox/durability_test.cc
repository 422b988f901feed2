// Crashes, restarts, damage, and what snapshots cost.
#include <fcntl.h>

#include <random>

#include "cli/stack/servers.h"
#include "snapshots/catalog.h"
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

class Durability : public SandboxTest {
 protected:
  explicit Durability(std::string config = "sandboxes.collect_interval_ms = 1000")
      : SandboxTest(std::move(config)) {}

  std::set<Path> Packs() const {
    std::error_code absent;
    return {fs::directory_iterator(stack_.data_folder() / "blobs/chunks/default", absent), {}};
  }
};

TEST_F(Durability, PausedSandboxesOutliveTheirWorkerAndDeleteNeedsNoResume) {
  const SandboxHandle kept = Create();
  const SandboxHandle deleted = Create();
  kept.Sh("echo kept > f");
  kept.Pause();
  deleted.Pause();
  RestartWorker(SIGKILL);
  EXPECT_EQ(deleted.Call<Sandbox>("DELETE", "").state(), Sandbox::DELETED);
  EXPECT_THAT(stack_.Vmms(), IsEmpty());
  EXPECT_FALSE(kept.Resume().has_recovery());
  EXPECT_EQ(kept.Sh("cat f"), "kept\n");
  kept.Fetch("DELETE", "");
  EXPECT_TRUE(Eventually([&] { return Packs().empty(); }));
}

TEST_F(Durability, AfterACrashASandboxComesBackFromItsRollingSnapshotAndSaysSo) {
  const SandboxHandle sandbox = Create(R"({"snapshotIntervalMs": 500})");
  sandbox.Sh("echo saved > f");
  const int before = sandbox.Snapshots().snapshots_size();
  ASSERT_TRUE(Eventually([&] { return sandbox.Snapshots().snapshots_size() > before + 1; }));
  const std::string head = sandbox.Update(R"({"snapshotIntervalMs": 0})").snapshot_id();
  sandbox.Sh("echo lost > f");
  const pid_t old_vmm = stack_.Vmms().at(0);
  RestartWorker(SIGKILL);
  // Nobody asks for it meanwhile.
  ASSERT_TRUE(Eventually(
      [&] { return stack_.Vmms().size() == 1 && stack_.Vmms() != std::vector{old_vmm}; }));
  EXPECT_EQ(sandbox.Sh("cat f"), "saved\n");
  EXPECT_EQ(sandbox.Get().recovery().snapshot_id(), head);
  EXPECT_THAT(stack_.Cli({"sandbox", "list"}).out, HasSubstr("worker-1 went away"));

  sandbox.Exec(Bash(stack_.ShutDownCommand() + "; sleep 60"));
  EXPECT_EQ(sandbox.Sh("cat f"), "saved\n");
  EXPECT_EQ(sandbox.Get().recovery().cause(), "its guest shut down");
}

TEST_F(Durability, EverythingSurvivesARestartOfTheStackThatChangesTheTemplate) {
  const SandboxHandle running = Create();
  const SandboxHandle paused = Create();
  const std::string snapshot = running.Save().id();
  const std::string process = running.Spawn("cat");
  running.Sh("echo last > /dev/shm/f");
  paused.Pause();
  EXPECT_TRUE(stack_.Stop(SIGTERM).ok());
  stack_.Configure("worker.vm_disk_mib = 64");
  stack_.Start();

  EXPECT_TRUE(Becomes(running, Sandbox::RUNNING));
  EXPECT_FALSE(running.Get().has_recovery());
  EXPECT_EQ(running.Sh("cat /dev/shm/f"), "last\n");
  EXPECT_TRUE(running.Call<ProcessInfo>("GET", process).running());
  EXPECT_EQ(paused.Get().state(), Sandbox::PAUSED);
  running.RollBack(snapshot);
  EXPECT_EQ(running.Sh("ls /dev/shm"), "");
}

TEST_F(Durability, ASnapshotThatThisHostCannotRunIsRefusedAndBootsFromItsDisk) {
  const SandboxHandle sandbox = Create();
  sandbox.Sh("echo disk > f; echo memory > /dev/shm/f");
  const std::string head = sandbox.Pause().snapshot_id();
  Nats nats(NatsUrl(FromJson<Installation>(ReadFile(stack_.data_folder() / "installation.json"))));
  Await(nats.WaitUntilConnected());
  JetStream jetstream(nats);
  Bucket<SnapshotRecord> records(jetstream, "snapshots_default");
  const std::string key = ReplaceAll(head, "_", ".");
  SnapshotRecord record = Await(records.Get(key)).value().value;
  record.mutable_needs()->set_vmm("qemu 99.0; kvm on Another CPU");
  Await(records.Put(key, record));

  EXPECT_THAT(ErrorOf([&] { sandbox.Resume(); }),
              AllOf(HasSubstr("409"), HasSubstr("Another CPU"), HasSubstr("--disk-only")));
  EXPECT_EQ(stack_.Cli({"sandbox", "resume", sandbox.id(), "--disk-only"}).out,
            sandbox.id() + " RUNNING\n");
  sandbox.Pause();
  EXPECT_EQ(sandbox.Sh("cat f; ls /dev/shm"), "disk\n");
}

// Each sandbox holds a list of numbers twice: in a file, and in memory.
TEST_F(Durability, RandomStepsAgreeWithAModel) {
  struct Model {
    SandboxHandle sandbox;
    std::string now;
    std::string saved;  // What a crash goes back to.
  };
  const char* seed = std::getenv("BULKHEAD_TEST_SEED");
  std::mt19937 random(seed ? ParseNumber<unsigned>(seed).value() : 1);
  std::vector<Model> models = {{Create()}};
  std::vector<std::pair<std::string, std::string>> snapshots;
  const auto write = [](Model& model, const std::string& text) {
    for (const char* path : {"/files?path=f", "/files?path=/dev/shm/f"})
      model.sandbox.Fetch("PUT", path, model.now + text);
    model.now += text;
  };
  const auto check = [](const Model& model) {
    for (const char* path : {"/files?path=f", "/files?path=/dev/shm/f"})
      ASSERT_EQ(model.sandbox.Fetch("GET", path), model.now);
  };
  const auto save = [&](Model& model) {
    snapshots.emplace_back(model.sandbox.Save().id(), model.saved = model.now);
  };
  write(models[0], "start");
  save(models[0]);

  for (int step = 0; step < 70 && !HasFailure(); ++step) {
    Model& model = models[random() % models.size()];
    const unsigned action = random() % 12;
    SCOPED_TRACE(Format("step {}, action {}", step, action));
    if (action < 4) {
      write(model, Format(" {}", step));
    } else if (action < 6) {
      save(model);
    } else if (action < 8) {
      const auto& [id, contents] = snapshots[random() % snapshots.size()];
      model.sandbox.RollBack(id);
      model.now = model.saved = contents;
      check(model);
    } else if (action == 8) {
      model.sandbox.Pause();
      model.saved = model.now;
    } else if (action == 9) {
      model.saved = model.now;
      models.push_back({model.sandbox.Fork()[0], model.now, model.now});
      if (models.size() < 4) continue;
      models.front().sandbox.Fetch("DELETE", "");
      models.erase(models.begin());
    } else if (action == 10 && snapshots.size() > 1) {
      std::swap(snapshots[random() % snapshots.size()], snapshots.back());
      EXPECT_EQ(stack_.Http("DELETE", "/v1/snapshots/" + snapshots.back().first).head.status, 200);
      snapshots.pop_back();
    } else {
      RestartWorker(SIGKILL);
      for (Model& each : models) each.now = each.saved;
      std::ranges::for_each(models, check);
    }
  }
  stack_.Stop(SIGTERM);
  stack_.Start();
  std::ranges::for_each(models, check);
}

class Storage : public Durability {
 protected:
  Storage() : Durability("") {}
};

TEST_F(Storage, ACorruptOrMissingChunkIsReportedAndNeverRestored) {
  const SandboxHandle sandbox = Create();
  const std::string good = sandbox.Save().id();
  const std::set<Path> old_packs = Packs();
  sandbox.Sh("head -c 1000000 /dev/urandom > f");
  const std::string bad = sandbox.Save().id();
  sandbox.Sh("echo running > f");
  const std::set<Path> packs = Packs();
  const Path pack =
      *std::ranges::find_if(packs, [&](const Path& each) { return !old_packs.contains(each); });

  WriteAt(OpenFile(pack, O_WRONLY).get(), fs::file_size(pack) / 2, "damage");
  EXPECT_THAT(ErrorOf([&] { sandbox.RollBack(bad); }),
              AllOf(HasSubstr("DATA_LOSS"), HasSubstr("corrupt"), HasSubstr(pack.filename())));
  fs::remove(pack);
  EXPECT_THAT(ErrorOf([&] { sandbox.RollBack(bad); }), HasSubstr("missing"));
  EXPECT_EQ(sandbox.Sh("cat f"), "running\n");

  // Its next snapshot does not lean on what is gone.
  sandbox.Pause();
  EXPECT_EQ(sandbox.Sh("cat f"), "running\n");
  sandbox.RollBack(good);
  EXPECT_EQ(sandbox.Sh("ls"), "");
}

TEST_F(Storage, ASnapshotAddsOnlyWhatChangedAndAnIdleOneNextToNothing) {
  const SandboxHandle sandbox = Create();
  sandbox.Hold(200);
  EXPECT_GT(sandbox.Save().stored_bytes(), 390_MiB);
  sandbox.Sh("head -c 1048576 /dev/urandom > small");
  const Snapshot small = sandbox.Save();
  EXPECT_GT(small.stored_bytes(), 1_MiB);
  EXPECT_LT(small.stored_bytes(), 5_MiB);

  sandbox.Update(R"({"snapshotIntervalMs": 1000})");
  ASSERT_TRUE(Eventually([&] { return sandbox.Snapshots().snapshots_size() >= 8; }));
  const SnapshotList all = sandbox.Snapshots();
  for (int i = 4; i < 8; ++i) EXPECT_LT(all.snapshots(i).stored_bytes(), 256_KiB) << i;
  RecordProperty("after_1_mib", static_cast<int>(small.stored_bytes()));
  RecordProperty("idle", static_cast<int>(all.snapshots(7).stored_bytes()));
}

}  // namespace
}  // namespace bulkhead
