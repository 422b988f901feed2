#include "snapshots/collector.h"

#include "snapshots/page_tree.h"

namespace bulkhead {
namespace {

// `nodes` and `live` may hold an earlier marking, which then need not be repeated.
Task<> Mark(SnapshotCatalog& catalog, const Tenant& tenant, DigestSet& nodes, DigestSet& live) {
  for (const auto& record : co_await catalog.List(tenant)) {
    live.insert(Digest::From(record->devices()));
    for (const std::string* root : {&record->memory(), &record->disk()}) {
      for (const PageRef& page :
           co_await LoadPageTree(catalog.chunks(tenant), Digest::From(*root), &nodes)) {
        live.insert(page.digest);
      }
    }
  }
  live.insert(nodes.begin(), nodes.end());
}

PackKeys MostlyGarbage(const ChunkStore& store, const DigestSet& live) {
  PackKeys keys;
  DigestSet counted;  // Of two copies, one is garbage.
  for (const auto& [key, pack] : store.packs()) {
    int64_t balance = 0;
    for (const PackEntry& entry : pack.entries) {
      const bool needed = live.contains(entry.digest) && counted.insert(entry.digest).second;
      balance += needed ? int64_t{entry.size} : -int64_t{entry.size};
    }
    if (balance < 0 && !pack.damaged) keys.insert(key);
  }
  return keys;
}

Task<> Rescue(ChunkStore& store, const PackKeys& condemned, const DigestSet& live) {
  ChunkWriter writer(store, condemned);
  for (const std::string& key : condemned) {
    if (!store.packs().contains(key)) continue;
    std::vector<Digest> digests;
    for (const PackEntry& entry : store.packs().at(key).entries) {
      if (live.contains(entry.digest) && !store.Has(entry.digest, condemned))
        digests.push_back(entry.digest);
    }
    co_await writer.Add(co_await store.ReadAll(digests));
  }
  co_await writer.Flush();
}

}  // namespace

Task<size_t> CollectChunks(SnapshotCatalog& catalog, const Tenant& tenant) {
  ChunkStore& store = catalog.chunks(tenant);
  DigestSet nodes;
  DigestSet live;
  co_await store.Refresh();
  co_await Mark(catalog, tenant, nodes, live);
  PackKeys condemned = MostlyGarbage(store, live);

  // What another collector has condemned becomes ours too, in case it has died.
  Bucket<PackLedger> ledger = catalog.ledger(tenant);
  auto entry = (co_await ledger.Get(kLedgerKey)).value_or(Versioned<PackLedger>());
  entry = co_await ledger.Update(kLedgerKey, entry, [&](PackLedger& changed) {
    condemned.insert(changed.condemned().begin(), changed.condemned().end());
    changed.mutable_condemned()->Assign(condemned.begin(), condemned.end());
    changed.set_generation(changed.generation() + 1);
    return !condemned.empty();
  });
  if (condemned.empty()) co_return 0;

  co_await store.Refresh();
  co_await Mark(catalog, tenant, nodes, live);
  co_await Rescue(store, condemned, live);
  // A later collector may have condemned the packs in which we saw a chunk as safe.
  const auto latest = co_await ledger.Get(kLedgerKey);
  if (!latest || latest->value.generation() != entry->generation()) co_return 0;
  for (const std::string& key : condemned) co_await store.blobs().Remove(key);
  entry.value.clear_condemned();
  co_await Failure(ledger.Put(kLedgerKey, entry.value, entry.revision));
  co_return condemned.size();
}

}  // namespace bulkhead
