// What a caller can do with volumes, in no protocol's terms.
#pragma once

#include "api/client/sandbox_client.h"
#include "api/client/volume_files.h"

namespace bulkhead {

class VolumeClient {
 public:
  VolumeClient(Store& store, SandboxClient& sandboxes) : store_(store), sandboxes_(sandboxes) {}

  // kNotFound if `name` cannot be a volume's.
  static VolumeKey KeyFor(const Tenant& tenant, std::string_view name);

  VolumeCatalog& catalog() { return catalog_; }
  VolumeFiles Files(VolumeKey key, uint32_t version, MemoryAccount memory) {
    return {store_, catalog_, std::move(key), version, std::move(memory)};
  }

  Task<StoredVolume> Create(const VolumeKey& key);
  // kConflict while a sandbox or an unfinished job has it.
  Task<Volume> Delete(const VolumeKey& key);
  Task<VolumeVersionList> History(const VolumeKey& key);
  // As a new version.
  Task<Volume> Restore(const VolumeKey& key, uint32_t version);
  // Has the running sandboxes that write to it save, as far as they can.
  Task<> CollectWrites(const VolumeKey& key);

 private:
  Store& store_;
  SandboxClient& sandboxes_;
  ContentStore contents_{store_};
  VolumeCatalog catalog_{store_, contents_};
};

}  // namespace bulkhead
