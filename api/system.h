// The one client of the system, beneath every protocol that the api speaks.
#pragma once

#include "api/job_client.h"
#include "api/sandbox_client.h"
#include "api/template_client.h"

namespace bulkhead {

// The tenant of the operator's own key, which always exists.
inline Tenant DefaultTenant() { return Tenant("default"); }

struct Caller {
  Tenant tenant;
  bool admin = false;
};

struct System {
  explicit System(const Config& settings)
      : config(settings), store(settings), registry(settings.redis()) {}

  // Makes its streams, or brings them up to date.
  Task<> AddTenant(const Tenant& tenant);
  // The same for the default tenant, and for those of an earlier release.
  Task<> EnsureTenants();
  // kUnauthenticated unless the key is good at this moment.
  Task<Caller> Authenticate(std::string_view key);

  const Config& config;
  Store store;
  Registry registry;
  JobClient jobs{store, config};
  SnapshotCatalog snapshots{store.jetstream, *store.blobs};
  SandboxClient sandboxes{config, store, snapshots, registry};
  TemplateClient templates{config, store};
  bool serving = false;
};

}  // namespace bulkhead
