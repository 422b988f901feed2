// Which of a volume's versions are no longer worth keeping.
#pragma once

#include <set>
#include <span>

#include "base/clock.h"
#include "schemas/sandbox_store.pb.h"

namespace bulkhead {

// `head` and those that lead to it, latest first. The other records are of writers that have lost
// or are not done.
std::vector<SnapshotRecord> VersionsAmong(std::span<const SnapshotRecord> records,
                                          const std::string& head);

// A version stays for an hour after it was replaced, and the last hundred for thirty days. With
// `all`, only the latest stays. So does what a job that may yet run again has made or begun from.
std::set<std::string> ExpiredVersions(std::span<const SnapshotRecord> records,
                                      const std::string& head, bool all, WallTime now);

}  // namespace bulkhead
