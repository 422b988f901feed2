// One of gVisor's kernels, with its guest.
//
// `runsc run` would start a file server and the Sentry, each in namespaces and cgroups of runsc's
// making, and so needs root to restore. We start the Sentry alone, as `runsc boot`, in the jail
// that every VMM has. That also gives a guest its size where there is no cgroup, and halves the
// time.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/async/sync.h"
#include "worker/backends/gvisor/checkpoint.h"
#include "worker/backends/gvisor/memory_guard.h"
#include "worker/backends/gvisor/oci_spec.h"
#include "worker/backends/gvisor/runsc.h"
#include "worker/backends/jail/console.h"
#include "worker/machines/machine.h"

namespace bulkhead {

class Sentry final : public Vm {
 public:
  // Its disk and its control socket go in `folder`.
  Sentry(SentrySpec spec, Path folder) : spec_(std::move(spec)), folder_(std::move(folder)) {}

  // Starts the guest, or restores it from a checkpoint if that is not null. It runs at once.
  Task<> Start(const Runsc& runsc, const Checkpoint* checkpoint);
  // While it is paused.
  Task<> Save(const Checkpoint& checkpoint);

  Task<Channels> Resume() override;
  Task<> Pause() override;
  void Kill() override { process_->Kill(); }
  Fd Connect(Channel channel) override { return Duplicate(SocketOf(channel)); }
  void HangUp(Channel channel) override;
  Task<ExitStatus> Wait() override;
  std::string LastWords() override;
  bool ran_out_of_memory() const override { return ran_out_of_memory_; }

  SnapshotNeeds needs;              // Of its snapshots.
  std::shared_ptr<const void> pin;  // Its Blueprint's.

 private:
  Task<> Launch(const Runsc& runsc);
  Task<> Call(std::string method, nlohmann::json argument, std::vector<Fd> files = {});
  Task<> AwaitGuest();
  Task<> GuardMemory();
  const Fd& SocketOf(Channel channel) const {
    return channel == Channel::kControl ? control_ : egress_;
  }

  const SentrySpec spec_;
  const Path folder_;
  // A restore replaces only the guest's standard streams, so each channel is one socket for good.
  Fd control_;
  Fd egress_;
  std::optional<Console> console_;
  std::unique_ptr<Jailer::JailedProcess> process_;
  std::optional<MemoryGuard> memory_;
  bool paused_ = false;
  Signal resumed_;
  bool ran_out_of_memory_ = false;
  bool guest_ended_ = false;
  Event heard_last_;
  TaskSet tasks_;
};

// Of a machine that this backend made.
inline Sentry& SentryOf(Machine& machine) { return dynamic_cast<Sentry&>(machine.vm()); }

// Gives the machine once its agent answers.
Task<std::unique_ptr<Machine>> BootSentry(const Runsc& runsc, SentrySpec spec,
                                          TemporaryFolder folder);
// Gives a machine that is still to be resumed.
Task<std::unique_ptr<Machine>> RestoreSentry(const Runsc& runsc, SentrySpec spec,
                                             TemporaryFolder folder, const Checkpoint& checkpoint);

}  // namespace bulkhead
