// What a caller can do with sandboxes, in no protocol's terms.
//
// A running sandbox is changed only by its worker, and a paused one by compare-and-set from here.
// Each request reads the record, takes the way that it shows, and starts over if it was overtaken.
// The sandboxes that it returns hold the seeds of their tokens; see sandbox_tokens.h.
#pragma once

#include "api/client/sandbox_directory.h"
#include "api/client/worker_links.h"
#include "schemas/guest.pb.h"
#include "snapshots/catalog.h"
#include "store/store.h"
#include "warmpool/registry.h"

namespace bulkhead {

class SandboxClient {
 public:
  struct Query {
    std::map<std::string, std::string> metadata;
    std::optional<Sandbox::State> state;
    size_t limit = 0;   // A page of large sandboxes is shorter.
    std::string after;  // An earlier page's token.
  };

  SandboxClient(const Config& config, Store& store, SandboxDirectory& directory,
                SnapshotCatalog& catalog, Registry& registry)
      : config_(config),
        store_(store),
        directory_(directory),
        catalog_(catalog),
        registry_(registry) {}

  Task<Sandbox> Create(const Tenant& tenant, const SandboxSpec& spec);
  // All of them, or none.
  Task<SandboxList> Fork(const SandboxKey& key, const ForkRequest& request);
  Task<Sandbox> Get(const SandboxKey& key);
  Task<SandboxList> List(const Tenant& tenant, const Query& query);
  Task<Sandbox> Update(const SandboxKey& key, SandboxUpdate update);
  Task<Sandbox> Delete(const SandboxKey& key);

  Task<Sandbox> Pause(const SandboxKey& key);
  Task<Sandbox> Resume(const SandboxKey& key, bool disk_only = false);
  Task<Snapshot> TakeSnapshot(const SandboxKey& key, const std::string& name,
                              bool disk_only = false);
  Task<Sandbox> RollBack(const SandboxKey& key, const std::string& snapshot_id);
  // If its worker is gone, resumes it from its latest snapshot.
  Task<> Recover(const SandboxKey& key);

  // These wake a paused sandbox, if it allows that.
  // The stream on which the Result will come, which may be too large to hold.
  Task<std::unique_ptr<MessageStream>> Exec(const SandboxKey& key, JobSpec spec);
  // A stream to the agent, for one guest::Request.
  Task<WorkerAnswer> ReachAgent(const SandboxKey& key);
  // The same in a copy of the snapshot, which lasts as long as the stream.
  Task<WorkerAnswer> ReachAgentOfSnapshot(const SandboxKey& key, const std::string& snapshot_id);

 private:
  using WhilePaused = std::function<Task<SandboxAnswer>(const StoredSandbox&)>;

  Task<WorkerAnswer> Route(const SandboxKey& key, SandboxOrder order,
                           const WhilePaused& while_paused = {});
  Task<StoredSandbox> Settle(const SandboxKey& key);
  Task<WorkerAnswer> SendToAnyWorker(const SandboxRecord& record, SandboxOrder order,
                                     WorkerId* chosen = nullptr);
  Task<SandboxAnswer> Rewrite(const SandboxKey& key, const StoredSandbox& known,
                              SandboxEvent::Type event,
                              const std::function<void(SandboxRecord&)>& change);
  Task<std::optional<SnapshotRecord>> TakeOrigin(const Tenant& tenant, const SandboxSpec& spec,
                                                 Sandbox& sandbox);
  Task<Sandbox> Establish(const SandboxKey& key, SandboxRecord record,
                          const SnapshotRecord* source);
  Task<Sandbox> Repeat(const SandboxKey& key, const SandboxRecord& existing,
                       const SandboxRecord& wanted);

  const Config& config_;
  Store& store_;
  SandboxDirectory& directory_;
  SnapshotCatalog& catalog_;
  Registry& registry_;
  WorkerLinks links_{store_.leases};
};

}  // namespace bulkhead
