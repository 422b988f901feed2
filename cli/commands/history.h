// Draws a sandbox's family: its snapshots, those it came from, and the forks of them all.
#pragma once

#include <string>

#include "base/async/task.h"
#include "base/clock.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead {

// Oldest first.
Task<SnapshotList> ReadAllSnapshots();

// `all` is the tenant's snapshots, oldest first. A line of descent stays in one column, and each
// fork or abandoned branch is indented below the snapshot it left from.
std::string DrawHistory(const SnapshotList& all, const Sandbox& sandbox, WallTime now);

}  // namespace bulkhead
