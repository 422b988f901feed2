#include "snapshots/recent_chunks.h"

namespace bulkhead {

std::vector<PackId> RecentChunks::CatchUp(const Tenant& tenant, const std::string& key_id,
                                          const PackLedger& ledger) {
  constexpr size_t kMostWithdrawn = 4096;
  View& view = views_[tenant];
  // This may be another tenant of the same name, whose ledger counts from 0 again.
  if (view.key_id != key_id)
    view = {++epochs_, key_id, ledger.condemned().count(), ledger.damaged().count()};
  std::vector<PackId> withdrawn;
  bool in_step = view.withdrawn.size() < kMostWithdrawn;
  for (const auto& [log, seen] :
       {std::pair{&ledger.condemned(), &view.condemned}, {&ledger.damaged(), &view.damaged}}) {
    if (log->count() <= *seen) continue;  // Another writer may have read the ledger later.
    const auto news = LoggedSince(*log, std::exchange(*seen, log->count()));
    if (news) withdrawn.insert(withdrawn.end(), news->begin(), news->end());
    in_step &= news.has_value();
  }
  view.withdrawn.insert(withdrawn.begin(), withdrawn.end());
  if (!in_step) view = {++epochs_, key_id, view.condemned, view.damaged};
  return withdrawn;
}

void RecentChunks::Add(const Tenant& tenant, const std::string& key_id, const ChunkRef& chunk) {
  if (const View& view = views_.at(tenant); view.key_id == key_id)
    chunks_.Put({view.epoch, chunk.digest}, chunk);
}

std::optional<ChunkRef> RecentChunks::Find(const Tenant& tenant, const Digest& digest) {
  const View& view = views_.at(tenant);
  const ChunkRef* const found = chunks_.Find({view.epoch, digest});
  return found && !view.withdrawn.contains(found->pack) ? std::optional(*found) : std::nullopt;
}

}  // namespace bulkhead
