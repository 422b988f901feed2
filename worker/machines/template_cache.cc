#include "worker/machines/template_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/io/disk.h"
#include "base/io/disk_image.h"
#include "templates/built_in.h"
#include "templates/layers.h"
#include "worker/machines/eviction.h"

namespace bulkhead {

Blueprint BaseBlueprint(const Image& base, const Config::Worker& config) {
  return {{base.version()}, {base.root()}, WithDefaultSizes({}, config)};
}

TemplateCache::TemplateCache(const Config& config, Store& store, Path folder)
    : config_(config), catalog_(store), store_(store), folder_(std::move(folder)) {
  RemoveTree(folder_ / "drafts");
  MakeFolder(folder_ / "templates");
}

void TemplateCache::SetBase(Image base) {
  base_ = std::move(base);
  AddBuiltInLayer(base_.version(), base_.root());
}

Task<TemplateDefinition> TemplateCache::Define(const Tenant& tenant, const std::string& pinned,
                                               const Progress& progress) {
  TemplateDefinition definition = co_await catalog_.Definition(tenant, pinned);
  if (!IsBuiltIn(pinned)) co_return definition;
  definition.add_layers(base_.version());
  std::vector<Path> below = {base_.root()};
  for (const LayerRecipe& recipe : LayersOfBuiltIn(config_, pinned)) {
    const Path layer = co_await EnsureLayer(recipe, below, config_.storage().cache_dir(), progress);
    AddBuiltInLayer(ImageVersion(layer), layer);
    definition.add_layers(ImageVersion(layer));
    below.push_back(layer);
  }
  co_return definition;
}

Task<Blueprint> TemplateCache::Fetch(const Tenant& tenant, const TemplateDefinition& definition) {
  Blueprint blueprint{.layer_ids = {definition.layers().begin(), definition.layers().end()},
                      .settings = WithDefaultSizes(definition.settings(), config_.worker()),
                      .needs_microvm = !definition.portable()};
  blueprint.pin = std::make_shared<std::vector<Path>>();
  for (const std::string& id : blueprint.layer_ids)
    blueprint.pin->push_back(folder_ / ImageBlob(id));
  blueprint.note_use = [this, tenant](const Path& file) { owners_.NoteUse(tenant, file); };
  std::erase_if(pinned_, [](const auto& each) { return each.expired(); });
  pinned_.push_back(blueprint.pin);
  for (const std::string& id : blueprint.layer_ids) {
    Path layer = co_await Layer(tenant, id);
    if (!IsBuiltInLayer(id)) blueprint.note_use(layer);
    blueprint.layers.push_back(std::move(layer));
  }
  co_return blueprint;
}

Task<Blueprint> TemplateCache::Fetch(const Tenant& tenant, const SnapshotNeeds& needs) {
  TemplateDefinition definition;
  definition.add_layers(needs.image());
  definition.mutable_layers()->MergeFrom(needs.layers());
  SetSize(*definition.mutable_settings(), SizeOf(needs));
  co_return co_await Fetch(tenant, definition);
}

Task<std::string> TemplateCache::AddLayer(const Path& file) {
  const std::string id = co_await Offload([file] {
    Sync(file);
    return DiskDigest(file);
  });
  chmod(file.c_str(), 0444);
  std::filesystem::rename(file, folder_ / ImageBlob(id));
  utimensat(AT_FDCWD, (folder_ / ImageBlob(id)).c_str(), nullptr, 0);
  co_return id;
}

Task<> TemplateCache::Publish(const Tenant& tenant, const std::vector<std::string>& layer_ids) {
  for (const std::string& id : layer_ids) {
    const Path layer = co_await Layer(tenant, id);
    const SharedFd file = Share(OpenFile(layer, O_RDONLY));
    co_await (IsBuiltInLayer(id) ? PublishBlob(ImageBlob(id), file)
                                 : PublishOwnBlob(tenant, ImageBlob(id), file));
  }
}

Task<> TemplateCache::PublishBlob(const std::string& blob, SharedFd file) {
  return PublishHourly(blob, blob, std::move(file));
}

// It goes with the tenant's key, so under a new one it is published anew.
Task<> TemplateCache::PublishOwnBlob(const Tenant& tenant, const std::string& shared_name,
                                     SharedFd file) {
  const std::string key = Hex((co_await store_.storage_keys.ForWriting(tenant)).id());
  co_await PublishHourly(key + shared_name, OwnBlob(tenant, shared_name), std::move(file));
}

// Again every hour, which keeps the collector from a blob that no record names yet.
Task<> TemplateCache::PublishHourly(std::string what, std::string blob, SharedFd file) {
  const auto turn = co_await AwaitTurn(what);
  if (published_at_.contains(what) && Now() - published_at_[what] < 1h) co_return;
  co_await store_.blobs->PutFile(blob, std::move(file));
  published_at_[what] = Now();
}

Task<std::shared_ptr<const void>> TemplateCache::AwaitTurn(std::string work) {
  while (!under_way_.insert(work).second) co_await turn_ended_.Wait();
  co_return std::shared_ptr<const void>(nullptr, [this, work](const void*) {
    under_way_.erase(work);
    turn_ended_.Notify();
  });
}

Task<> TemplateCache::Evict() {
  std::erase_if(published_at_, [](const auto& each) { return Now() - each.second > 1h; });
  const std::set<Path> orphans = co_await owners_.Orphans();
  auto [files, capacity] = co_await Offload([folder = folder_] {
    return std::pair(ListCachedFiles({folder / "templates", folder / "snapshots"}),
                     DiskSpaceAt(folder).capacity);
  });
  for (CachedFile& file : files) {
    if (orphans.contains(file.path)) file.unused_for = Duration::max();
  }
  std::set<Path> in_use;
  for (const auto& pin : pinned_) {
    if (const auto pinned = pin.lock()) in_use.insert(pinned->begin(), pinned->end());
  }
  const uint64_t budget = std::min<uint64_t>(config_.templates().cache_mib() * 1_MiB, capacity / 4);
  // The last tenth is for what comes before the next call.
  const CacheLimits limits{budget / 10 * 9, std::max(config_.templates().cache_hours(), 2U) * 1h};
  const std::vector<Path> victims = ChooseEvictions(files, in_use, limits);
  if (victims.empty()) co_return;
  // Out of sight at once, before anybody can pin them.
  const auto bin = std::make_shared<std::optional<TemporaryFolder>>(folder_ / "drafts");
  for (const Path& victim : victims) {
    std::error_code gone;
    std::filesystem::rename(victim, (*bin)->path() / victim.filename(), gone);
  }
  co_await Offload([bin] { bin->reset(); });
}

Task<Path> TemplateCache::Layer(const Tenant& tenant, const std::string& id) {
  if (built_in_layers_.contains(id)) co_return built_in_layers_[id];
  co_return co_await Download(tenant, ImageBlob(id), /*named_by_digest=*/!IsBuiltInLayer(id));
}

Task<Path> TemplateCache::Download(const Tenant& tenant, const std::string& blob,
                                   bool named_by_digest) {
  const Path file = folder_ / blob;
  if (utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0) co_return file;
  const auto turn = co_await AwaitTurn(blob);
  if (Exists(file)) co_return file;
  const TemporaryFolder draft(folder_ / "drafts");
  auto error = co_await Failure(store_.blobs->GetFile(OwnBlob(tenant, blob), draft / "file"));
  if (!error) owners_.NoteUse(tenant, file);
  if (error && error->code() == Code::kNotFound)
    error = co_await Failure(store_.blobs->GetFile(blob, draft / "file"));
  if (error) {
    if (error->code() != Code::kNotFound) throw Error(*error);
    Fail(Code::kDataLoss, "the template's blob {} is missing", blob);
  }
  if (named_by_digest &&
      blob != ImageBlob(co_await Offload([path = draft / "file"] { return DiskDigest(path); }))) {
    Fail(Code::kDataLoss, "the template's blob {} is damaged; build the template again", blob);
  }
  chmod((draft / "file").c_str(), 0444);
  std::filesystem::rename(draft / "file", file);
  utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
  co_return file;
}

}  // namespace bulkhead
