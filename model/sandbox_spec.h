// A sandbox's settings, template and size, as its record has them. All of this is pure.
#pragma once

#include "base/clock.h"
#include "model/names.h"
#include "model/resources.h"
#include "schemas/sandbox_store.pb.h"

namespace bulkhead {

// A paused sandbox with no snapshot or size, and new seeds for its tokens. These two throw
// kInvalidArgument.
SandboxRecord NewSandboxRecord(const SandboxKey& key, const SandboxSpec& spec, const Config& config,
                               WallTime now);
// All of it but the size, which is more than a change to the record.
void ApplyUpdate(SandboxRecord& record, const Tenant& tenant, const SandboxUpdate& update,
                 const Config& config, WallTime now);
// The policy that results from an update that has `egress` or `egress_fields`.
Egress UpdatedPolicy(const Egress& present, const SandboxUpdate& update);

std::string PinnedTemplateOf(const Sandbox& sandbox);
// With its size, for one that becomes a copy of a snapshot.
void TakeTemplateOf(const SnapshotNeeds& needs, Sandbox& sandbox);
// As the snapshot of a reboot has. A sandbox that starts from it keeps its own volumes.
bool HasBlankDrives(const SnapshotNeeds& needs);

// In all of these, what is asked as 0 stays as it is. A guest gets other vCPUs and memory only by
// booting, but its disk grows while it runs.
bool TakesReboot(const Resources& present, const Resources& asked);
void RequireNoShrinking(uint32_t present_mib, uint32_t asked_mib);
void CheckDiskChange(const SnapshotNeeds& needs, uint32_t asked_mib, bool reboots);
// As much of `wanted` as a machine can have that starts from this snapshot.
Resources SizeAtStart(const Resources& wanted, const SnapshotNeeds& needs, bool reboots);

}  // namespace bulkhead
