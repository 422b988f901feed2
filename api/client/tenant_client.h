// What an admin can do with tenants, in no protocol's terms.
#pragma once

#include "api/client/sandbox_client.h"

namespace bulkhead {

class TenantClient {
 public:
  TenantClient(Store& store, SandboxClient& sandboxes, SandboxDirectory& directory, Fleet& fleet)
      : store_(store), sandboxes_(sandboxes), directory_(directory), fleet_(fleet) {}

  // kConflict if there is one.
  Task<TenantInfo> Create(const Tenant& tenant, const Quota& quota);
  // Makes it unless there is one. kConflict if that is being deleted.
  Task<> Ensure(const Tenant& tenant);
  Task<TenantList> List();

  // All of these throw kNotFound.
  Task<TenantInfo> Get(const Tenant& tenant);
  Task<> RequireUsable(const Tenant& tenant);
  // A suspension pauses its sandboxes.
  Task<TenantInfo> Update(const Tenant& tenant, const TenantUpdate& update);
  // Destroys its storage key, and deletes what was stored with that.
  Task<StorageKey> DestroyData(const Tenant& tenant);
  // As soon as it is gone, or else after `wait`. Whichever api is running sees to the rest.
  Task<TenantInfo> Delete(const Tenant& tenant, Duration wait);

  // Carries out deletions, those that another api has left too, until it is cancelled.
  Task<> KeepDeleting();

 private:
  Task<StoredTenant> Read(const Tenant& tenant);
  TenantInfo Shown(TenantInfo info) const;
  Task<> ForEachSandbox(const Tenant& tenant, std::function<Task<Sandbox>(SandboxKey)> act);

  // tenant_deletion.cc
  Task<> RunDeletion(Tenant tenant);
  Task<> KeepClaim(StoredTenant& record);
  Task<> RemoveEverything(const Tenant& tenant);

  Store& store_;
  SandboxClient& sandboxes_;
  SandboxDirectory& directory_;
  Fleet& fleet_;
};

}  // namespace bulkhead
