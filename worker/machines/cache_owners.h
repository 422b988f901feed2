// Which tenants have used the files of a worker's cache, so that those go when a tenant's key does.
//
// It is a folder for each tenant, of links that are made anew at each use.
#pragma once

#include <map>
#include <set>

#include "base/io/files.h"
#include "store/encryption/storage_keys.h"

namespace bulkhead {

class CacheOwners {
 public:
  CacheOwners(StorageKeys& keys, Path folder) : keys_(keys), folder_(std::move(folder)) {}

  // It does not fail.
  void NoteUse(const Tenant& tenant, const Path& file) const noexcept;
  // The files that were last used before their tenant's key was destroyed.
  Task<std::set<Path>> Orphans();

 private:
  Task<> CatchUp();

  StorageKeys& keys_;
  const Path folder_;
  uint64_t revision_ = 0;
  std::map<Tenant, WallTime> destroyed_at_;
};

}  // namespace bulkhead
