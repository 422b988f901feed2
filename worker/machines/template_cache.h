// The images of templates on this host. It fetches from the blob store what the host lacks, and
// puts there what another host, or a later release, would need.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>

#include "base/async/sync.h"
#include "model/resources.h"
#include "schemas/sandbox_store.pb.h"
#include "snapshots/blob_names.h"
#include "store/store.h"
#include "templates/catalog.h"
#include "templates/image.h"
#include "worker/machines/cache_owners.h"
#include "worker/machines/drive_files.h"

namespace bulkhead {

// A line on what is being done, for someone who waits.
using Progress = std::function<void(const std::string&)>;

// The files and sizes of a template's machines on this host.
struct Blueprint {
  std::vector<std::string> layer_ids;  // The root first.
  std::vector<Path> layers;
  TemplateSettings settings;  // No size is 0.
  // The files in it are not evicted while it exists.
  std::shared_ptr<std::vector<Path>> pin;
  // For a file of the cache that is made from it.
  std::function<void(const Path&)> note_use;
  bool needs_microvm = false;
  DriveFiles volume_drives;  // Blank ones, if its machines are to have any.
};

Blueprint BaseBlueprint(const Image& base, const Config::Worker& config);

class TemplateCache {
 public:
  // What is fetched or made for tenants is kept in `folder`.
  TemplateCache(const Config& config, Store& store, Path folder);

  // The first call.
  void SetBase(Image base);
  // A file of this host that snapshots name as a layer. Its id has a dash.
  void AddBuiltInLayer(const std::string& id, Path file) { built_in_layers_[id] = std::move(file); }

  // For a built-in template it names this host's images, and builds them if need be.
  Task<TemplateDefinition> Define(const Tenant& tenant, const std::string& pinned,
                                  const Progress& progress);
  Task<Blueprint> Fetch(const Tenant& tenant, const TemplateDefinition& definition);
  // Of a machine that is to be restored. Its settings are only the sizes.
  Task<Blueprint> Fetch(const Tenant& tenant, const SnapshotNeeds& needs);
  Task<Path> FetchBlob(const Tenant& tenant, const std::string& blob) {
    return Download(tenant, blob, /*named_by_digest=*/false);
  }

  // Takes the file, and returns its id as a layer. Fetch it at once, which pins it.
  Task<std::string> AddLayer(const Path& file);
  // Layers that are not built in are encrypted for the tenant.
  Task<> Publish(const Tenant& tenant, const std::vector<std::string>& layer_ids);
  Task<> PublishBlob(const std::string& blob, SharedFd file);
  Task<> PublishOwnBlob(const Tenant& tenant, const std::string& shared_name, SharedFd file);

  // For work of which one is enough at a time.
  Task<std::shared_ptr<const void>> AwaitTurn(std::string work);

  // Removes what was used longest ago until the rest is within the budget, what is very old, and
  // what was of a tenant whose key has been destroyed.
  Task<> Evict();

  const Image& base() const { return base_; }
  TemplateCatalog& catalog() { return catalog_; }
  const Path& folder() const { return folder_; }

 private:
  Task<Path> Layer(const Tenant& tenant, const std::string& id);
  Task<> PublishHourly(std::string what, std::string blob, SharedFd file);
  Task<Path> Download(const Tenant& tenant, const std::string& blob, bool named_by_digest);

  const Config& config_;
  TemplateCatalog catalog_;
  Store& store_;
  const Path folder_;
  CacheOwners owners_{store_.storage_keys, folder_ / "owners"};
  Image base_;
  std::map<std::string, Path> built_in_layers_;
  std::list<std::weak_ptr<std::vector<Path>>> pinned_;
  std::map<std::string, Time> published_at_;
  std::set<std::string> under_way_;
  Signal turn_ended_;
};

}  // namespace bulkhead
