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
  // What the slots of one pool have in common. A version is one tenant's, or shared by all.
  struct Key {
    auto operator<=>(const Key&) const = default;

    std::string pinned;
    Resources size;
    Backend* backend = nullptr;
    bool volume_drives = false;  // Then it has no slots, since each machine has other drives.
    bool is_usual = false;       // It is what the template gives to whoever asks for nothing else.
  };

  // VMs keep their files below `folder`. `changed` is notified whenever Status() does.
  Pools(const Backends& backends, TemplateCache& templates, Drives& drives, const Config& config,
        Path folder, Signal& changed)

      : backends_(backends),
        templates_(templates),
        drives_(drives),
        config_(config),
        folder_(std::move(folder)),
        changed_(changed) {}

  // What is 0 in `size` is the template's.
  Task<Key> KeyFor(const Tenant& tenant, std::string pinned, Resources size, bool needs_microvm);

  // Waits for it to be loaded at its own size, and tells `progress` how that goes.
  Task<std::shared_ptr<SlotPool>> Open(const Tenant& tenant, std::string pinned,
                                       Progress progress = {});
  Task<SlotPool::Taken> Take(const Tenant& tenant, Key key, DriveFiles volumes,
                             Interpreter interpreter);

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
  struct Entry : Key {
    bool is_base() const { return pinned == "base" && is_usual; }

    Tenant tenant;

    PoolLimits limits;
    uint32_t slots_wanted = 0;
    Time last_use = Now();
    std::string progress = "fetching it";
    Signal news;
    std::shared_ptr<SlotPool> pool;
    std::optional<Error> failure;
    bool superseded = false;
    bool shared = false;
    TaskSet keeper;
  };

  Task<std::shared_ptr<SlotPool>> Open(const Tenant& tenant, Key key, Progress progress);
  Task<> Keep(Entry& entry);
  Task<> Load(Entry& entry);
  Task<> FollowTags(Entry& entry);
  std::vector<Entry*> ByRecentUse() const;

  const Backends& backends_;
  TemplateCache& templates_;
  Drives& drives_;
  const Config& config_;
  const Path folder_;
  Signal& changed_;
  Traffic traffic_{Foreground(ThisHost().cores)};
  std::map<Key, std::shared_ptr<Entry>> entries_;

  TaskSet disposals_;
};

}  // namespace bulkhead
