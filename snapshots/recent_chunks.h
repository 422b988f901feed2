// The chunks that this process has stored lately, by digest, so that sandboxes which write the same
// data store it once. Tenants share nothing, so none can learn what another holds.
#pragma once

#include <map>
#include <set>

#include "base/lru_cache.h"
#include "snapshots/pack_store.h"

namespace bulkhead {

class RecentChunks {
 public:
  // Withholds what is under another key, or in a pack that was condemned or found damaged since the
  // last call. Returns those packs.
  std::vector<PackId> CatchUp(const Tenant& tenant, const std::string& key_id,
                              const PackLedger& ledger);

  // Frees the memory of their chunks.
  void Forget(const std::set<PackId>& packs) {
    chunks_.EraseIf([&](const Key&, const ChunkRef& chunk) { return packs.contains(chunk.pack); });
  }

  // These two follow a CatchUp.
  void Add(const Tenant& tenant, const std::string& key_id, const ChunkRef& chunk);
  std::optional<ChunkRef> Find(const Tenant& tenant, const Digest& digest);

 private:
  struct View {
    uint64_t epoch = 0;  // Among all tenants'. A new one forgets everything.
    std::string key_id;
    uint64_t condemned = 0;
    uint64_t damaged = 0;
    std::set<PackId> withdrawn;
  };
  struct Key {
    bool operator==(const Key&) const = default;

    uint64_t epoch;
    Digest digest;
  };

  std::map<Tenant, View> views_;
  uint64_t epochs_ = 0;
  LruCache<Key, ChunkRef, BytewiseHash> chunks_{1 << 18};  // A GiB of pages, in 40 MiB.
};

}  // namespace bulkhead
