// Reads the packs of Bulkhead 0.1, which are not encrypted, and whose chunks are found by digest:
//
//   "BHPK" | 1 (4) | count (4) | count x (digest (16) | size (4)) | digest of all that | data
//
// A size's top bit says that the chunk is a Zstandard frame. Its page trees are as today's, with
// digests in place of references.
#pragma once

#include <unordered_map>

#include "snapshots/page_tree.h"

namespace bulkhead {

class OldPacks {
 public:
  struct Page {
    uint32_t number;
    Digest digest;
  };

  static std::string FolderOf(const Tenant& tenant) { return "packs/" + tenant.str(); }
  // Reads the index of each.
  static Task<OldPacks> Open(BlobStore& blobs, const Tenant& tenant);

  // These throw kDataLoss if a chunk is missing or damaged.
  Task<std::vector<std::string>> Read(std::vector<Digest> digests) const;
  Task<std::vector<Page>> ReadTree(Digest root) const;

 private:
  struct Place {
    uint32_t pack;
    uint32_t offset;
    uint32_t size;
    bool compressed;
  };

  explicit OldPacks(BlobStore& blobs) : blobs_(blobs) {}
  Task<> AddIndexOf(std::string blob);
  Task<> ReadPlaces(std::vector<std::pair<Place, size_t>> wanted,
                    const std::vector<Digest>& digests, std::vector<std::string>& chunks) const;

  BlobStore& blobs_;
  std::vector<std::string> packs_;
  std::unordered_multimap<Digest, Place, BytewiseHash> places_;
};

}  // namespace bulkhead
