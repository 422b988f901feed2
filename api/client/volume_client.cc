#include "api/client/volume_client.h"

#include "base/async/combinators.h"
#include "base/text/text.h"
#include "model/job_state.h"
#include "templates/storage_quota.h"

namespace bulkhead {

VolumeKey VolumeClient::KeyFor(const Tenant& tenant, std::string_view name) {
  if (!VolumeName::IsValid(name)) Fail(Code::kNotFound, "there is no volume {}", Quote(name));
  return {tenant, VolumeName(name)};
}

Task<StoredVolume> VolumeClient::Create(const VolumeKey& key) {
  co_await RequireStorageRoom(store_, key.tenant);
  co_return co_await catalog_.Create(key);
}

Task<Volume> VolumeClient::Delete(const VolumeKey& key) {
  const std::string& name = key.name.str();
  const Volume volume = (co_await catalog_.Get(key))->volume();
  const SandboxList users = co_await sandboxes_.List(key.tenant, {.with_volume = name, .limit = 1});
  for (const Sandbox& sandbox : users.sandboxes())
    Fail(Code::kConflict, "the volume {} is mounted in sandbox {}; delete that first", name,
         sandbox.id());
  const auto mounts_it = [&](const QueuedJob& job) {
    return std::ranges::count(job.volumes(), name) > 0;
  };
  for (const JobId& id : co_await store_.jobs.queue().Find(key.tenant, mounts_it)) {
    // A job leaves its queue a moment after it has finished.
    const auto job = co_await store_.jobs.Find({key.tenant, id});
    if (!job || !IsFinished(job->value))
      Fail(Code::kConflict, "the job {} mounts the volume {}; wait for it, or cancel it", id.str(),
           name);
  }
  for (const BatchRecord& batch : co_await store_.batches.Unfinished(key.tenant)) {
    if (std::ranges::count(batch.volumes(), name) > 0)
      Fail(Code::kConflict, "the batch {} mounts the volume {}; wait for it, or cancel it",
           batch.batch().id(), name);
  }
  co_await catalog_.Delete(key);
  co_return volume;
}

Task<VolumeVersionList> VolumeClient::History(const VolumeKey& key) {
  VolumeVersionList list;
  const StoredVolume volume = co_await catalog_.Get(key);
  for (const SnapshotRecord& each : co_await catalog_.History(key.tenant, volume.value))
    *list.add_versions() = each.version();
  co_return list;
}

Task<Volume> VolumeClient::Restore(const VolumeKey& key, uint32_t version) {
  if (version == 0) Fail(Code::kInvalidArgument, R"(a restore needs "version")");
  const StoredVolume volume = co_await catalog_.Get(key);
  const SnapshotRecord wanted = co_await catalog_.Find(key, volume.value, version);
  const VolumeCatalog::Version hold = co_await catalog_.Open(key.tenant, wanted, wanted.content());
  Volume restored = volume->volume();
  *restored.mutable_latest() =
      (co_await catalog_.Commit(key, {.cause = Format("restore of version {}", version),
                                      .restored = wanted,
                                      .owner = volume->owner()}))
          .value();
  co_return restored;
}

Task<> VolumeClient::CollectWrites(const VolumeKey& key) {
  const auto writes_it = [&](const VolumeMount& mount) {
    return mount.name() == key.name.str() && !mount.read_only();
  };
  const auto save = [&](SandboxId id) -> Task<> {
    co_await Within(20s, Failure(sandboxes_.SaveVolumes({key.tenant, id})));
  };
  const SandboxList running = co_await sandboxes_.List(
      key.tenant, {.state = Sandbox::RUNNING, .with_volume = key.name.str(), .limit = 100});
  std::vector<Task<>> saves;
  for (const Sandbox& sandbox : running.sandboxes()) {
    if (std::ranges::any_of(sandbox.volumes(), writes_it))
      saves.push_back(save(SandboxId(sandbox.id())));
  }
  if (!saves.empty()) co_await All(std::move(saves));
}

}  // namespace bulkhead
