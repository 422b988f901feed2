// The steps of a sandbox's life, as changes to its record.
#pragma once

#include "base/clock.h"
#include "model/names.h"
#include "schemas/config.pb.h"
#include "schemas/sandbox_store.pb.h"

namespace bulkhead {

// A paused sandbox with no snapshot, and new seeds for its tokens. These two throw
// kInvalidArgument.
SandboxRecord NewSandboxRecord(const SandboxKey& key, const SandboxSpec& spec, const Config& config,
                               WallTime now);
void ApplyUpdate(SandboxRecord& record, const Tenant& tenant, const SandboxUpdate& update,
                 const Config& config, WallTime now);
// The policy that results from an update that has `egress` or `egress_fields`.
Egress UpdatedPolicy(const Egress& present, const SandboxUpdate& update);

void MarkRunning(SandboxRecord& record, const WorkerId& worker, WallTime now = WallNow());
void MarkPaused(SandboxRecord& record, const std::string& reason, WallTime now = WallNow());
// Its VM is gone, so it goes back to its latest snapshot.
void MarkCrashed(SandboxRecord& record, const std::string& cause, WallTime now);
void MarkDeleted(SandboxRecord& record);

bool HasExpired(const Sandbox& sandbox, WallTime now);
// Whether using the paused sandbox may wake it.
bool WakesOnUse(const SandboxRecord& record);
// Throws kConflict unless it may.
void RequireWakeOnUse(const SandboxRecord& record);

}  // namespace bulkhead
