// Which of a sandbox's snapshots are no longer worth keeping.
#pragma once

#include <set>
#include <span>
#include <string>

#include "base/clock.h"
#include "schemas/sandbox_store.pb.h"

namespace bulkhead {

// Whether only a user removes it.
bool IsKeptOnPurpose(const SnapshotRecord& record);

// Rolling and pause snapshots thin out with age: all from the last ten minutes stay, then one for
// every ten minutes up to two hours, one an hour up to a day, and one a day. No automatic snapshot
// stays beyond a week. `head`, which the sandbox rests on, and anything newer always stay.
// `all` is one sandbox's, oldest first.
std::set<std::string> Expired(std::span<const SnapshotRecord> all, const std::string& head,
                              WallTime now);

}  // namespace bulkhead
