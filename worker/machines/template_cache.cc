#include "worker/machines/template_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/offload.h"
#include "base/io/disk_image.h"
#include "snapshots/catalog.h"
#include "templates/built_in.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {

TemplateCache::TemplateCache(Vmm& vmm, const Image& base, const Config& config,
                             JetStream& jetstream, BlobStore& blobs, Path folder)
    : vmm_(vmm),
      base_(base),
      config_(config),
      catalog_(jetstream),
      blobs_(blobs),
      folder_(std::move(folder)),
      built_in_layers_{{base.version(), base.root()}} {
  RemoveTree(folder_ / "drafts");
  MakeFolder(folder_ / "templates");
}

Task<TemplateDefinition> TemplateCache::Define(const Tenant& tenant, const std::string& reference,
                                               const Progress& progress) {
  TemplateDefinition definition = (co_await catalog_.Resolve(tenant, reference)).definition;
  if (IsBuiltIn(definition.name())) definition.add_layers(base_.version());
  if (definition.name() == "data") {
    const Path layer = co_await EnsureDataLayer(base_, config_.storage().cache_dir(), progress);
    built_in_layers_[ImageVersion(layer)] = layer;
    definition.add_layers(ImageVersion(layer));
  }
  co_return definition;
}

Task<Blueprint> TemplateCache::Fetch(const TemplateDefinition& definition) {
  Blueprint blueprint{.layer_ids = {definition.layers().begin(), definition.layers().end()},
                      .settings = WithDefaultSizes(definition.settings(), config_.worker())};
  for (const std::string& id : blueprint.layer_ids) {
    Path layer = co_await Layer(id);
    blueprint.layers.push_back(std::move(layer));
  }
  co_return blueprint;
}

Task<Blueprint> TemplateCache::Fetch(const SnapshotNeeds& needs) {
  TemplateDefinition definition;
  definition.add_layers(needs.image());
  definition.mutable_layers()->MergeFrom(needs.layers());
  definition.mutable_settings()->set_vcpus(needs.vcpus());
  definition.mutable_settings()->set_memory_mib(needs.memory_mib());
  definition.mutable_settings()->set_disk_mib(needs.disk_mib());
  co_return co_await Fetch(definition);
}

Task<SharedFd> TemplateCache::Memory(const SnapshotNeeds& needs) {
  const std::string& id = needs.template_id();
  if (id.empty()) co_return Share(SealedZeros(needs.memory_mib() * 1_MiB));
  if (const auto snapshot = loaded_[id].lock()) co_return snapshot->sealed_memory();
  if (other_memories_.contains(id)) co_return other_memories_[id];
  const Path file = co_await Download(TemplateBlob(id), /*named_by_digest=*/false);
  const SharedFd memory = co_await Offload([file] { return Share(SealedCopy(file)); });
  if (other_memories_.size() == 3) other_memories_.erase(other_memories_.begin());
  co_return other_memories_[id] = memory;
}

Task<std::shared_ptr<const TemplateSnapshot>> TemplateCache::Load(
    const TemplateDefinition& definition, const Progress& progress) {
  const bool built_in = IsBuiltIn(definition.name());
  // Installations share the cache, so it holds nothing of a tenant's.
  const Path cache = built_in ? Path(config_.storage().cache_dir()) : folder_;
  Blueprint blueprint = co_await Fetch(definition);
  const auto snapshot =
      co_await TemplateSnapshot::Load({vmm_, base_, PinnedName(definition), std::move(blueprint),
                                       cache / "snapshots", folder_ / "drafts"},
                                      progress);
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
  loaded_[snapshot->needs().template_id()] = snapshot;
  co_return snapshot;
}

Task<std::string> TemplateCache::AddLayer(const Path& file) {
  const std::string id = co_await Offload([file] {
    Checked(fsync(OpenFile(file, O_RDONLY).get()), "sync a layer");
    return DiskDigest(file);
  });
  chmod(file.c_str(), 0444);
  std::filesystem::rename(file, folder_ / ImageBlob(id));
  co_await Publish(std::vector{id});
  co_return id;
}

Task<> TemplateCache::Publish(const std::vector<std::string>& layer_ids) {
  for (const std::string& id : layer_ids) {
    const Path layer = co_await Layer(id);
    co_await PublishFile(ImageBlob(id), Share(OpenFile(layer, O_RDONLY)));
  }
}

Task<> TemplateCache::Publish(const TemplateSnapshot& snapshot) {
  co_await PublishFile(TemplateBlob(snapshot.needs().template_id()), snapshot.memory_file());
  co_await Publish(snapshot.blueprint().layer_ids);
}

// Again every hour, which keeps the collector from a blob that no record names yet.
Task<> TemplateCache::PublishFile(const std::string& blob, SharedFd file) {
  const auto turn = co_await transfers_.try_emplace(blob, 1).first->second.Acquire();
  if (published_at_.contains(blob) && Now() - published_at_[blob] < 1h) co_return;
  co_await blobs_.PutFile(blob, std::move(file));
  published_at_[blob] = Now();
}

void TemplateCache::Prune() {
  std::set<Path> in_use;
  for (const auto& [id, weak] : loaded_) {
    if (const auto snapshot = weak.lock())
      in_use.insert(snapshot->blueprint().layers.begin(), snapshot->blueprint().layers.end());
  }
  const auto limit = std::filesystem::file_time_type::clock::now() -
                     std::max(config_.templates().cache_hours(), 2U) * 1h;
  for (const char* kind : {"templates", "snapshots"}) {
    std::error_code gone;
    for (const auto& file : std::filesystem::directory_iterator(folder_ / kind, gone)) {
      if (!in_use.contains(file) && file.last_write_time(gone) < limit) RemoveTree(file);
    }
  }
}

Task<Path> TemplateCache::Layer(const std::string& id) {
  if (built_in_layers_.contains(id)) co_return built_in_layers_[id];
  co_return co_await Download(ImageBlob(id), /*named_by_digest=*/!IsBuiltInLayer(id));
}

Task<Path> TemplateCache::Download(const std::string& blob, bool named_by_digest) {
  const Path file = folder_ / blob;
  if (utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0) co_return file;
  const auto turn = co_await transfers_.try_emplace(blob, 1).first->second.Acquire();
  if (Exists(file)) co_return file;
  const TemporaryFolder draft(folder_ / "drafts");
  if (const auto error = co_await Failure(blobs_.GetFile(blob, draft / "file"))) {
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
