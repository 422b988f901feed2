// A build's layer after each of its steps, so that the next build can begin at the first change.
//
// Each is a snapshot without memory, which shares its chunks with the step before.
#pragma once

#include "snapshots/catalog.h"
#include "snapshots/pages.h"

namespace bulkhead {

// Whether these snapshots are a step's, not a sandbox's.
bool IsStep(const SandboxId& owner);

// For one layer, as it goes from step to step.
class StepCache {
 public:
  StepCache(SnapshotCatalog& catalog, Tenant tenant)
      : catalog_(catalog), tenant_(std::move(tenant)) {}

  // Makes the file. False, with no file, if the step is not there whole.
  Task<bool> Load(const std::string& key, const Path& layer);
  // Nothing may write to the file meanwhile.
  Task<> Save(const std::string& key, const Path& layer);
  // The same for a file that changes under one key, whose earlier states go.
  Task<> Replace(const std::string& key, const Path& file);

 private:
  SandboxKey OwnerFor(const std::string& key) const;

  SnapshotCatalog& catalog_;
  const Tenant tenant_;
  KnownPages pages_;
};

}  // namespace bulkhead
