// To E2B a snapshot is a template, so its id or name may stand wherever a template's does.
#pragma once

#include "api/e2b/routes.h"

namespace bulkhead::e2b {

// The snapshot with that id, or else the latest with that name, unless a template has the name.
Task<std::optional<Snapshot>> FindSnapshot(Call& call, const std::string& id_or_name);
// Whether there was such a snapshot. A name stands for all that have it.
Task<bool> DeleteSnapshots(Call& call, const std::string& id_or_name);

}  // namespace bulkhead::e2b
