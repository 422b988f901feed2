// A worker's slots of every template and size that it has lately had work for.
//
// `base` is always there. Another is loaded when it is first asked for, kept warm while it is in
// use, and replaced by its successor when its tag moves on.
#pragma once

#include "schemas/admin.pb.h"
#include "warmpool/sizing.h"
#include "worker/machines/template_cache.h"
#include "worker/pool/slot_pool.h"

namespace bulkhead {

class Pools {
 public:
  // VMs keep their files below `folder`. `changed` is notified whenever Status() does.
  Pools(Backend& backend, TemplateCache& templates, const Config& config, Path folder,
        Signal& changed)
      : backend_(backend),
        templates_(templates),
        config_(config),
        folder_(std::move(folder)),
        changed_(changed) {}

  // Of its machines, unless their users ask for another.
  Task<Resources> OwnSize(const Tenant& tenant, const std::string& pinned);
  // Waits for it to be loaded at its own size, and tells `progress` how that goes.
  Task<std::shared_ptr<SlotPool>> Open(const Tenant& tenant, std::string pinned,
                                       Progress progress = {});
  Task<SlotPool::Taken> Take(const Tenant& tenant, const std::string& pinned, Resources size);

  // Destroys a used VM, once that is not in the way of its job's result.
  void Dispose(std::shared_ptr<Machine> machine);

  // Gives each the slots that its demand calls for, while these last, to those used last first.
  void SetTargets(uint32_t slots);
  // Adds what the pools would need if there were room for it.
  void AddTo(Workload& workload) const;
  std::vector<TemplateStatus> Status() const;
  // Drops what is no longer used, until it is cancelled.
  Task<> Tend();

 private:
  struct Entry {
    bool is_base() const { return pinned == "base" && size == own_size; }

    Tenant tenant;
    std::string pinned;
    Resources size;
    Resources own_size;
    PoolLimits limits;
    uint32_t slots_wanted = 0;
    Time last_use = Now();
    std::string progress = "fetching it";
    Signal news;
    std::shared_ptr<SlotPool> pool;
    std::optional<Error> failure;
    bool superseded = false;
    TaskSet keeper;
  };

  Task<std::shared_ptr<SlotPool>> Open(const Tenant& tenant, std::string pinned, Resources size,
                                       Progress progress);
  Task<> Keep(Entry& entry);
  Task<> Load(Entry& entry);
  Task<> FollowTags(Entry& entry);
  std::vector<Entry*> ByRecentUse() const;

  Backend& backend_;
  TemplateCache& templates_;
  const Config& config_;
  const Path folder_;
  Signal& changed_;
  Traffic traffic_{Foreground(ThisHost().cores)};
  // By name and size. A version is one tenant's alone.
  std::map<std::pair<std::string, Resources>, std::shared_ptr<Entry>> entries_;
  TaskSet disposals_;
};

}  // namespace bulkhead
