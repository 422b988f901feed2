// A build's layer after each of its steps, so that the next build can begin at the first change.
//
// Each is a snapshot without memory, which shares its chunks with the step before.
#pragma once
#include "snapshots/changes.h"
#include "snapshots/content_store.h"

namespace bulkhead {

// Whether these snapshots are a step's, not a sandbox's.
bool IsStepCacheOwner(const SandboxId& owner);

// For one layer, as it goes from step to step.
class StepCache {
 public:
  StepCache(ContentStore& store, Tenant tenant) : store_(store), tenant_(std::move(tenant)) {}

  // Makes the file. False, with no file, if the step is not there whole.
  Task<bool> Load(const std::string& key, const Path& layer);
  // Nothing may write to the file meanwhile.
  Task<> Save(const std::string& key, const Path& layer);
  // The same for a file that changes under one key, whose earlier states go.
  Task<> Replace(const std::string& key, const Path& file);

 private:
  SandboxKey OwnerFor(const std::string& key) const;

  // The file as it was last loaded or saved.
  struct Known {
    SnapshotContent content;
    uint64_t size = 0;
    PageHashes hashes;
    ChangeLog changes;
  };

  ContentStore& store_;
  SnapshotCatalog& catalog_ = store_.catalog();
  const Tenant tenant_;
  std::shared_ptr<Known> known_ = std::make_shared<Known>();
  std::shared_ptr<const void> hold_;  // On that.
};

}  // namespace bulkhead
