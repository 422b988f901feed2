#include "snapshots/retention.h"

#include "base/messages.h"

namespace bulkhead {
namespace {

Duration SpacingAt(Duration age) {
  if (age < 10min) return 1ns;
  if (age < 2h) return 10min;
  return age < 24h ? 1h : 24h;
}

}  // namespace

bool IsKeptOnPurpose(const SnapshotRecord& record) {
  const Snapshot::Kind kind = record.snapshot().kind();
  return !record.deleted() && !record.pending() &&
         (kind == Snapshot::MANUAL || kind == Snapshot::FREEZE);
}

std::set<std::string> Expired(std::span<const SnapshotRecord> all, const std::string& head,
                              WallTime now) {
  std::set<std::string> expired;
  std::optional<WallTime> last_kept;
  for (const SnapshotRecord& record : all) {
    const Snapshot& snapshot = record.snapshot();
    if (snapshot.id() == head) break;
    if (IsKeptOnPurpose(record)) continue;
    const WallTime made = FromTimestamp(snapshot.created_at());
    const Duration age = now - made;
    bool keep = age < (record.pending() ? 1h : 7 * 24h) && !record.deleted();
    if (keep && !record.pending() &&
        (snapshot.kind() == Snapshot::ROLLING || snapshot.kind() == Snapshot::PAUSE)) {
      // The first of each period. Periods nest, so one that is kept later was also kept before.
      const Duration spacing = SpacingAt(age);
      keep = !last_kept ||
             last_kept->time_since_epoch() / spacing != made.time_since_epoch() / spacing;
      if (keep) last_kept = made;
    }
    if (!keep) expired.insert(snapshot.id());
  }
  return expired;
}

}  // namespace bulkhead
