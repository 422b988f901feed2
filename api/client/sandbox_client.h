// What a caller can do with sandboxes, in no protocol's terms.
//
// A running sandbox is changed only by its worker, and a paused one by compare-and-set from here.
// Each request reads the record, takes the way that it shows, and starts over if it was overtaken.
// The sandboxes that it returns hold the seeds of their tokens; see sandbox_tokens.h.
#pragma once

#include "api/client/callers.h"
#include "api/client/sandbox_directory.h"
#include "api/client/sandbox_index.h"
#include "api/client/snapshot_index.h"
#include "schemas/guest.pb.h"
#include "warmpool/fleet.h"

namespace bulkhead {

// A look neither wakes a sandbox nor keeps it awake. At a paused one it fails, with kConflict.
enum class Approach { kUse, kLook };
inline Approach ApproachOf(const Caller& caller) {
  return caller.role == Role::kViewer ? Approach::kLook : Approach::kUse;
}

class SandboxClient {
 public:
  SandboxClient(const Config& config, Store& store, SandboxDirectory& directory,
                SnapshotCatalog& catalog, Fleet& fleet)
      : config_(config), store_(store), directory_(directory), catalog_(catalog), fleet_(fleet) {}

  Task<Sandbox> Create(const Caller& caller, const SandboxSpec& spec, Patience patience = {});
  // All of them, or none.
  Task<SandboxList> Fork(const Caller& caller, const SandboxKey& key, const ForkRequest& request,
                         Patience patience = {});
  Task<Sandbox> Get(const SandboxKey& key);
  Task<SandboxList> List(const Tenant& tenant, const SandboxQuery& query);
  Task<SnapshotPage> ListManualSnapshots(const Tenant& tenant, SnapshotQuery query);
  Task<Sandbox> Update(const SandboxKey& key, SandboxUpdate update);
  // kConflict if it has writes to a volume that cannot be saved, and are not to be discarded.
  Task<Sandbox> Delete(const SandboxKey& key, bool discard_writes = false);
  Task<Sandbox> SaveVolumes(const SandboxKey& key);

  Task<Sandbox> Pause(const SandboxKey& key);
  Task<Sandbox> Resume(const SandboxKey& key, bool disk_only = false, Patience patience = {});
  Task<Snapshot> TakeSnapshot(const SandboxKey& key, const std::string& name,
                              bool disk_only = false);
  Task<Sandbox> RollBack(const SandboxKey& key, const std::string& snapshot_id);
  // These wake a paused sandbox, if it allows that.
  // The stream on which the Result will come, which may be too large to hold.
  Task<std::unique_ptr<MessageStream>> Exec(const SandboxKey& key, JobSpec spec);
  // A stream to the agent, for one guest::Request.
  Task<WorkerAnswer> ReachAgent(const SandboxKey& key, Approach approach = Approach::kUse);
  // The same in a copy of the snapshot, which lasts as long as the stream.
  Task<WorkerAnswer> ReachAgentOfSnapshot(const SandboxKey& key, const std::string& snapshot_id);

 private:
  // What a request does with the record as it was just read.
  using Handler = std::function<Task<WorkerAnswer>(const StoredSandbox&)>;

  // sandbox_routing.cc
  Task<WorkerAnswer> Route(const SandboxKey& key, Handler if_running, Handler if_paused,
                           Patience patience = {});
  // Sends the request, with a claim for what the sandbox gains if it is to have `size`.
  Handler ToItsWorker(const SandboxKey& key, WorkerRequest request, Resources size = {});
  Task<WorkerAnswer> WakeAndSend(const SandboxKey& key, WorkerRequest request);
  Task<WorkerAnswer> Rewrite(const SandboxKey& key, const StoredSandbox& paused,
                             SandboxEvent::Type event, std::function<void(SandboxRecord&)> change);
  static WorkerAnswer AnswerWith(const Sandbox& sandbox);

  // sandbox_creation.cc
  struct Draft {
    SandboxRecord record;
    std::optional<SnapshotRecord> source;
    uint32_t ttl_ms = 0;  // If its life is counted from its start, and so not while it waits.
  };
  Task<> TakeOrigin(const Tenant& tenant, const SandboxSpec& spec, Draft& draft);
  Task<Sandbox> StoreAndStart(const SandboxKey& key, Draft draft, Patience patience);
  Task<Sandbox> Repeat(const SandboxKey& key, const SandboxRecord& existing,
                       const SandboxRecord& wanted, Patience patience);

  struct Indexes {
    Indexes(Store& store, const Tenant& tenant)
        : sandboxes(store.sandboxes.records(tenant)), snapshots(store, tenant) {}

    SandboxIndex sandboxes;
    SnapshotIndex snapshots;
  };
  std::shared_ptr<Indexes> IndexesOf(const Tenant& tenant);

  Task<> CheckResizing(const SandboxKey& key, const SandboxUpdate& update);
  Task<Sandbox> Reboot(const SandboxKey& key, Resources size);

  const Config& config_;
  Store& store_;
  SandboxDirectory& directory_;
  SnapshotCatalog& catalog_;
  Fleet& fleet_;
  std::map<Tenant, std::shared_ptr<Indexes>> indexes_;
  const std::shared_ptr<Tenants::Listener> deletions_ =
      store_.tenants.OnDeletion([this](const Tenant& tenant) { indexes_.erase(tenant); });
};

}  // namespace bulkhead
