// A sandbox while it runs on this worker.
//
// Whatever changes it takes a turn, so concurrent requests happen one after another. One whose turn
// comes after the sandbox has left fails with kUnavailable, and its sender starts over from the
// record. Every change to the record is a compare-and-set, which fails once another worker owns it.
#pragma once

#include "model/sandbox_state.h"
#include "schemas/worker.pb.h"
#include "worker/context.h"

namespace bulkhead {

class RunningSandbox {
 public:
  // The sandbox is not idle while one exists. A pause or rollback kills the machine under it.
  struct Visit {
    // Adds the sandbox's variables. Throws kConflict if the spec may not run there.
    void Adapt(JobSpec& spec) const;

    std::shared_ptr<Machine> machine;
    Sandbox sandbox;
    std::shared_ptr<const void> presence;
  };

  RunningSandbox(const WorkerContext& context, WorkerId worker, SandboxKey key)
      : context_(context), worker_(std::move(worker)), key_(std::move(key)) {}
  ~RunningSandbox() { Abandon("its worker stopped"); }

  // The first call. If it fails, the sandbox stays paused.
  Task<> Start(const WorkerRequest& request);
  // Keeps its timers, and watches its VM and the lease, until it has left.
  Task<> Tend() { co_await Race(KeepTimers(), SitOutLapses(), WatchForWork()); }

  // A drain waits for a visit that runs a program to its end. Others may last for ever.
  // A look is no use of the sandbox.
  enum class Access { kProgram, kLook, kOther };
  Task<Visit> Enter(Access access);
  Task<Snapshot> TakeSnapshot(Snapshot label);
  Task<> Pause();
  // For a worker that stops: another is to resume it. Its programs have until `deadline`.
  Task<> Evacuate(Time deadline);
  // `claimed` is how much it may grow.
  Task<> RollBack(const std::string& snapshot_id, Resources claimed);
  Task<> Update(const SandboxUpdate& update, Resources claimed);
  // Returns how this one went. Failures are in that too.
  Task<VolumeSaves> SaveVolumes();
  // kConflict if it has writes to a volume that cannot be saved, and are not to be discarded.
  Task<> Delete(bool discard_writes);

  Task<> ExpectSave() { return machine_->backend().ExpectSave(*machine_); }
  const Sandbox& sandbox() const { return record_->sandbox(); }

 private:
  struct Activity {
    int visits = 0;
    int programs = 0;
    Time last = Now();
    Time quiet_until;  // From `last` on, as far as the guest has been asked.
  };
  using Change = std::function<void(SandboxRecord&)>;

  Task<> KeepTimers();
  Task<> SitOutLapses();
  Task<> WatchForWork();
  bool IsIdle() const;

  // All of these need the turn.
  Task<Semaphore::Permit> Turn();
  Task<> StartMachine(Admission::Reserved reservation, bool reboot);
  void RequireClaimFor(const Resources& size, const Resources& claimed) const;
  Task<> ConnectNetwork();
  Task<VolumeSaves> SaveWrites();
  Task<SnapshotRecord> Save(Snapshot label, Backend::Afterwards afterwards);
  Task<Snapshot> SaveAndRunOn(Snapshot label);
  Task<> SaveAndLeave(SandboxStep step, const std::string& reason);
  Task<> Leave(SandboxStep step, const std::string& reason, const Change& change = {});
  Task<> Record(const Change& change);
  Task<> Write(SandboxRecord record);
  Task<> AttendToWhatIsDue();
  void Abandon(const std::string& reason);

  const WorkerContext& context_;
  const WorkerId worker_;
  const SandboxKey key_;
  Ownership ownership_{context_.lease};
  Semaphore turns_{1};
  StoredSandbox record_;

  std::shared_ptr<Machine> machine_;  // Null before it has started, and once it has left.

  std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  Time last_snapshot_ = Now();
  // Whoever has the turn takes a snapshot, and will leave the VM running.
  bool running_on_ = false;
  Signal left_;
};

}  // namespace bulkhead
