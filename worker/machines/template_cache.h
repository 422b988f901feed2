// The files of templates on this host. It fetches from the blob store what the host lacks, and puts
// there what another host, or a later release, would need.
#pragma once

#include "store/blobs/blob_store.h"
#include "templates/catalog.h"
#include "worker/backends/microvm/template_snapshot.h"

namespace bulkhead {

class TemplateCache {
 public:
  // What is fetched or made for tenants is kept in `folder`.
  TemplateCache(Vmm& vmm, const Image& base, const Config& config, JetStream& jetstream,
                BlobStore& blobs, Path folder);

  // For a built-in template it names this host's images, and builds them if need be.
  Task<TemplateDefinition> Define(const Tenant& tenant, const std::string& reference,
                                  const Progress& progress);
  Task<Blueprint> Fetch(const TemplateDefinition& definition);
  // Of a VM that is to be restored. Its settings are only the sizes.
  Task<Blueprint> Fetch(const SnapshotNeeds& needs);
  // Sealed. All VMs of one template share it.
  Task<SharedFd> Memory(const SnapshotNeeds& needs);

  Task<std::shared_ptr<const TemplateSnapshot>> Load(const TemplateDefinition& definition,
                                                     const Progress& progress);

  // Takes the file, and returns its id as a layer.
  Task<std::string> AddLayer(const Path& file);
  Task<> Publish(const std::vector<std::string>& layer_ids);
  Task<> Publish(const TemplateSnapshot& snapshot);
  // Removes the files that nothing has asked for in a long time.
  void Prune();

  Vmm& vmm() { return vmm_; }
  const Image& base() const { return base_; }
  TemplateCatalog& catalog() { return catalog_; }
  const Path& folder() const { return folder_; }

 private:
  Task<Path> Layer(const std::string& id);
  Task<Path> Download(const std::string& blob, bool named_by_digest);
  Task<> PublishFile(const std::string& blob, SharedFd file);

  Vmm& vmm_;
  const Image& base_;
  const Config& config_;
  TemplateCatalog catalog_;
  BlobStore& blobs_;
  const Path folder_;
  std::map<std::string, Path> built_in_layers_;
  std::map<std::string, std::weak_ptr<const TemplateSnapshot>> loaded_;  // By template_id.
  std::map<std::string, SharedFd> other_memories_;
  std::map<std::string, Time> published_at_;
  std::map<std::string, Semaphore> transfers_;
};

}  // namespace bulkhead
