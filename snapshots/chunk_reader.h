// Reads one tenant's chunks. It needs no index, and lists nothing.
#pragma once

#include <functional>
#include <memory>

#include "base/lru_cache.h"
#include "snapshots/pack_store.h"

namespace bulkhead {

// The nodes of page trees that were used lately, of all tenants.
class NodeCache {
 public:
  using Node = std::shared_ptr<const std::string>;

  Node Find(const ChunkRef& chunk) {
    const Node* const found = nodes_.Find(chunk);
    return found ? *found : nullptr;
  }
  void Put(const ChunkRef& chunk, const Node& node) { nodes_.Put(chunk, node, node->size() + 200); }
  void Forget(const std::set<PackId>& packs) {
    nodes_.EraseIf([&](const ChunkRef& chunk, const Node&) { return packs.contains(chunk.pack); });
  }

 private:
  // A reference has the digest, so two tenants' are equal only if their nodes are.
  LruCache<ChunkRef, Node, BytewiseHash> nodes_{32 << 20};
};

class ChunkReader {
 public:
  // Gets the position of a chunk among those asked for, and the chunk. It may run on another
  // thread, and on several at once.
  using Sink = std::function<void(size_t, std::string_view)>;

  ChunkReader(PackStore packs, const SecretKey& tenant_key, NodeCache& nodes)
      : packs_(std::move(packs)), key_(tenant_key.Derive("chunks")), nodes_(nodes) {}

  // These throw kDataLoss if a chunk is missing or damaged, and note that in the ledger.
  Task<> Read(std::vector<ChunkRef> chunks, Sink sink);
  Task<std::string> ReadOne(ChunkRef chunk);
  Task<std::vector<NodeCache::Node>> ReadNodes(std::vector<ChunkRef> chunks);
  // Of a pack that has not been compacted since.
  Task<> CheckWholePack(PackId pack, size_t size, uint64_t checksum);

  const PackStore& packs() const { return packs_; }
  const SecretKey& key() const { return key_; }
  NodeCache& nodes() { return nodes_; }

 private:
  struct Wanted {
    size_t position;
    ChunkRef chunk;
    uint64_t at = 0;  // In the blob.
  };

  Task<> ReadFromPack(std::vector<Wanted> wanted, const Sink& sink);
  Task<> ReadFromBlob(const PackLocation& location, std::vector<Wanted> wanted, const Sink& sink);
  Task<> FailAsDamaged(PackId pack, std::string_view how);

  const PackStore packs_;
  const SecretKey key_;
  NodeCache& nodes_;
  LruCache<PackId, std::shared_ptr<const PackLocation>, BytewiseHash> compacted_{256};
};

}  // namespace bulkhead
