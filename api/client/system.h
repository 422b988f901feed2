// The one client of the system, beneath every protocol that the api speaks.
#pragma once

#include "api/client/batch_client.h"
#include "api/client/job_client.h"
#include "api/client/revocations.h"
#include "api/client/sandbox_client.h"
#include "api/client/sign_ins.h"
#include "api/client/template_client.h"
#include "api/client/tenant_client.h"
#include "api/client/volume_client.h"

namespace bulkhead {

struct System {
  explicit System(const Config& settings) : config(settings), store(settings) {}

  // Once the store is open, and before any request.
  Task<> Open();
  // kUnauthenticated unless the key is good at this moment. Serve the caller under `revocations`.
  Task<Caller> Authenticate(std::string_view key) { return callers.Authenticate(key); }
  // For a request that has yet to show its right to it, and whose `id` may be any text.
  Task<std::optional<SandboxRecord>> FindSandbox(std::optional<Tenant> tenant, std::string_view id);

  const Config& config;
  Store store;
  Fleet fleet{store};
  Callers callers{store};
  SignIns sign_ins{store, callers};
  Revocations revocations{callers, store.keys, store.sandboxes};
  JobClient jobs{store, fleet};
  BatchClient batches{store, fleet};
  SnapshotCatalog snapshots{store};
  SandboxDirectory directory{store};
  SandboxClient sandboxes{config, store, directory, snapshots, fleet};
  TemplateClient templates{config, store};
  VolumeClient volumes{store, sandboxes};
  TenantClient tenants{store, sandboxes, directory, fleet};
  bool serving = false;
};

}  // namespace bulkhead
