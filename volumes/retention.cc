#include "volumes/retention.h"

#include <map>

#include "base/messages.h"

namespace bulkhead {

std::vector<SnapshotRecord> VersionsAmong(std::span<const SnapshotRecord> records,
                                          const std::string& head) {
  std::map<std::string, const SnapshotRecord*> by_id;
  for (const SnapshotRecord& record : records) by_id[record.snapshot().id()] = &record;
  std::vector<SnapshotRecord> versions;
  for (std::string id = head; by_id.contains(id); id = versions.back().snapshot().parent_id())
    versions.push_back(*by_id.at(id));
  return versions;
}

std::set<std::string> ExpiredVersions(std::span<const SnapshotRecord> records,
                                      const std::string& head, bool all, WallTime now) {
  const std::vector<SnapshotRecord> versions = VersionsAmong(records, head);
  if (versions.empty()) return {};  // The caller's view is stale.
  const auto age = [&](const SnapshotRecord& each) {
    return now - FromTimestamp(each.snapshot().created_at());
  };

  uint32_t oldest_kept = versions.front().version().version();
  for (size_t i = 0; i < versions.size(); ++i) {
    if (i > 0 && !all && age(versions[i - 1]) < (i < 100 ? 30 * 24h : 1h))
      oldest_kept = std::min(oldest_kept, versions[i].version().version());
    if (versions[i].job_began_at() > 0 && age(versions[i]) < 1h)
      oldest_kept = std::min(oldest_kept, versions[i].job_began_at());
  }

  std::set<std::string> expired;
  for (const SnapshotRecord& record : records) {
    // One that came after `head` may count by now.
    const bool may_count = record.version().version() > versions.front().version().version();
    if (!may_count && age(record) >= 1h) expired.insert(record.snapshot().id());
  }
  for (const SnapshotRecord& version : versions) {
    expired.insert(version.snapshot().id());
    if (version.version().version() >= oldest_kept) expired.erase(version.snapshot().id());
  }
  return expired;
}

}  // namespace bulkhead
