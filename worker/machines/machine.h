// A VM, its disk, and the link to its agent. All of it goes when this object does.
#pragma once

#include "base/async/task_set.h"
#include "base/io/files.h"
#include "base/link/link.h"
#include "base/link/message_stream.h"
#include "schemas/guest.pb.h"
#include "worker/machines/admission.h"
#include "worker/machines/gateway_attachment.h"
#include "worker/machines/vm.h"
#include "worker/volumes/mounts.h"

namespace bulkhead {

class Backend;

class Machine {
 public:
  // `vm` is paused, and `folder` holds its files.
  Machine(TemporaryFolder folder, std::unique_ptr<Vm> vm);

  // For a machine that is given to a user. It keeps the reservation until it is killed.
  void Assign(Backend& backend, Admission::Reserved reservation);
  Backend& backend() { return *backend_; }
  const std::string& vmm() const { return vmm_; }  // The name of that.
  const Admission::Reserved& reservation() const { return reservation_; }

  Vm& vm() { return *vm_; }
  const Path& folder() const { return folder_.path(); }
  Path disk() const { return folder_ / "disk"; }
  // Both do nothing if the VM is in that state already.
  Task<> Resume();
  Task<> Pause();
  // Keeps the VM from running, whoever resumes it meanwhile.
  Task<> Suspend();
  Task<> EndSuspension();
  // Like Sleep, but time in suspension does not count.
  Task<> LetRunFor(Duration span) const;

  // Whether it is kept from running because it would fill the host's disk.
  bool held_for_disk() const { return held_for_disk_; }
  // With its file system. Throws as Admission does, and kConflict if this disk cannot grow.
  Task<> GrowDisk(uint32_t disk_mib);

  // Gives the guest fresh randomness, and the time. Needed after every restore.
  Task<> Prepare();
  // After a snapshot has held the guest up. Does not wait.
  void SetClockSoon();

  // Hands the egress channel to the gateway, and once that enforces the policy, wakes the
  // guest and gives it a network. Throws kInvalidArgument if the gateway refuses the policy.
  Task<> AttachEgress(egress::Attachment::Terms terms);
  // Null for a VM without a network.
  egress::Attachment* egress() { return egress_.get(); }

  Task<EgressReport> DetachEgress();
  // Ends the VM and its network now, and fails its streams with this reason.
  void Kill(const std::string& reason);
  // The same, but its room is freed only once the VMM has gone.
  Task<> Stop(std::string reason);

  // A stream to the agent, for someone else's request.
  std::unique_ptr<Stream> OpenStream() { return link_.Open(); }
  // Sends a request, on a stream of its own. A guest may never answer: callers set deadlines.
  Task<std::unique_ptr<MessageStream>> Open(const guest::Request& request);
  // For a request whose only answer is success or failure.
  Task<> Call(const guest::Request& request);

  // Set once the VMM has exited, which fails all streams.
  const std::optional<ExitStatus>& exit_status() const { return exit_status_; }

  Mounts mounts;  // First among the members, so that the VMM goes before its drives do.

 private:
  Task<> RunOrStop();

  Task<> GuardDisk();
  Task<> CarryLink();
  Task<> UseChannel();

  Backend* backend_ = nullptr;
  std::string vmm_;
  Admission::Reserved reservation_;
  TemporaryFolder folder_;
  std::unique_ptr<Vm> vm_;
  bool paused_ = true;
  Signal resumed_;
  bool held_for_disk_ = false;
  std::optional<Time> suspended_at_;
  Duration time_suspended_{};  // Before that.
  bool caught_up_ = true;      // The guest has answered since its last suspension.
  bool running_ = false;
  bool started_ = false;
  Semaphore switching_{1};
  std::optional<ExitStatus> exit_status_;
  Link link_{Link::Side::kInitiator, /*max_streams=*/0};
  std::unique_ptr<egress::Attachment> egress_;
  TaskSet carrier_;
  TaskSet tasks_;
};

}  // namespace bulkhead
