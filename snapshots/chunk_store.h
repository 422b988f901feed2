// One tenant's chunks, in packs in the blob store. A chunk that is there already is not stored
// again. Tenants share nothing, so none can learn from a snapshot's size what another holds.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/async/sync.h"
#include "snapshots/pack.h"
#include "store/blobs/blob_store.h"

namespace bulkhead {

using DigestSet = std::unordered_set<Digest, Digest::Hash>;
using PackKeys = std::set<std::string>;

class ChunkStore {
 public:
  struct Pack {
    std::string key;
    std::vector<PackEntry> entries;
    bool damaged = false;
  };
  // Gets the position of a digest among those asked for, and its chunk. Runs on another thread.
  using Sink = std::function<void(size_t, std::string_view)>;

  ChunkStore(BlobStore& blobs, std::string folder) : blobs_(blobs), folder_(std::move(folder)) {}

  // Learns which packs there are now.
  Task<> Refresh();
  const std::map<std::string, Pack>& packs() const { return packs_; }
  bool Has(const Digest& digest, const PackKeys& except) const;

  // kDataLoss if a chunk is missing or damaged. Packs may be rewritten meanwhile.
  Task<> Read(const std::vector<Digest>& digests, Sink sink);
  Task<std::vector<std::string>> ReadAll(const std::vector<Digest>& digests);

  BlobStore& blobs() { return blobs_; }
  const std::string& folder() const { return folder_; }

 private:
  struct Place {
    Pack* pack;
    const PackEntry* entry;
  };
  using Wanted = std::vector<std::pair<size_t, PackEntry>>;

  Task<Pack> LoadIndex(const std::string& key);
  void AddToIndex(Pack& pack);
  std::optional<Place> Locate(const Digest& digest) const;
  Task<std::vector<size_t>> ReadFromPack(const std::string& key, Wanted wanted, const Sink& sink);

  BlobStore& blobs_;
  const std::string folder_;
  Semaphore refreshing_{1};
  std::map<std::string, Pack> packs_;
  std::unordered_multimap<Digest, Place, Digest::Hash> places_;
};

class ChunkWriter {
 public:
  // It relies on no chunk in the `condemned` packs. The store must have been refreshed since that
  // list was read.
  ChunkWriter(ChunkStore& store, PackKeys condemned)
      : store_(store), condemned_(std::move(condemned)) {}

  Task<std::vector<Digest>> Add(std::vector<std::string> chunks);
  // Ends once all that was added is durable.
  Task<> Flush();
  uint64_t stored_bytes() const { return stored_bytes_; }

 private:
  ChunkStore& store_;
  const PackKeys condemned_;
  DigestSet added_;
  std::shared_ptr<PackBuilder> builder_ = std::make_shared<PackBuilder>();
  uint64_t stored_bytes_ = 0;
};

}  // namespace bulkhead
