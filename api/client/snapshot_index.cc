#include "api/client/snapshot_index.h"

#include <algorithm>

#include "api/client/sandbox_index.h"
#include "base/messages.h"

namespace bulkhead {

bool SnapshotIndex::Entry::Matches(const SnapshotQuery& query) const {
  return (query.name.empty() || query.name == name || query.name == id) &&
         (query.sandbox_id.empty() || query.sandbox_id == OwnerOfSnapshot(id));
}

Task<SnapshotPage> SnapshotIndex::List(SnapshotQuery query) {
  co_await CatchUp();
  SnapshotPage page;
  for (std::string after = query.after;;) {
    const auto next =
        std::find_if(after.empty() ? entries_.begin() : entries_.upper_bound(after), entries_.end(),
                     [&](const auto& entry) { return entry.second.Matches(query); });
    if (next == entries_.end()) co_return page;
    const auto [token, entry] = *next;
    // It may have been deleted and erased between two looks.
    const auto record = co_await catalog_.Find(tenant_, entry.id);
    if (!record || record->value.deleted()) {
      entries_.erase(token);
    } else if (page.snapshots.size() == query.limit) {
      page.next_token = after;
      co_return page;
    } else {
      page.snapshots.push_back(record->value.snapshot());
      after = token;
    }
  }
}

Task<> SnapshotIndex::CatchUp() {
  const auto turn = co_await catching_up_.Acquire();
  while (const auto record = co_await catalog_.records(tenant_).Next(revision_)) {
    const Snapshot& snapshot = record->value.snapshot();
    const std::string token = TokenByAge(FromTimestamp(snapshot.created_at()), snapshot.id());
    entries_.erase(token);
    if (IsVisible(record->value) && snapshot.kind() == Snapshot::MANUAL)
      entries_[token] = {snapshot.id(), snapshot.name()};
    revision_ = record->revision;
  }
}

}  // namespace bulkhead
