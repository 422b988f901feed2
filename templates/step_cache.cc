#include "templates/step_cache.h"

#include <fcntl.h>

#include "base/async/lanes.h"
#include "base/async/offload.h"

namespace bulkhead {
namespace {

constexpr std::string_view kStepPrefix = "step-";

}  // namespace

bool IsStepCacheOwner(const SandboxId& owner) { return owner.str().starts_with(kStepPrefix); }

SandboxKey StepCache::OwnerFor(const std::string& key) const {
  return {tenant_, SandboxId(Format("{}{}", kStepPrefix, key.substr(0, 48)))};
}

Task<bool> StepCache::Load(const std::string& key, const Path& layer) {
  auto records = co_await catalog_.List(tenant_, OwnerFor(key).id);
  std::erase_if(records, [](const auto& record) { return !IsVisible(record.value); });
  if (records.empty()) co_return false;
  const SnapshotRecord& latest = records.back().value;
  const auto load = [&]() -> Task<> {
    // A step expires by its age, and later ones will rest on this one's chunks.
    if (WallNow() - FromTimestamp(latest.snapshot().created_at()) > 30min)
      co_await catalog_.Copy(OwnerFor(key), latest, Snapshot::BOOT);
    const OpenSnapshot step = co_await store_.Open(tenant_, latest);
    const PageFile file{Share(OpenFile(layer, O_RDWR | O_CREAT | O_TRUNC)), 0,
                        latest.needs().disk_mib() * 1_MiB};
    SetFileSize(*file.file, file.size);
    co_await LoadPages(*step.reader, step.disk(), file);
    const auto known = std::make_shared<Known>(step.content, file.size);
    co_await Offload(Lane::kComputing, [known, file] {
      ChangeLog none;
      known->hashes.CompareFile(file, none);
    });
    known_ = known;
    hold_ = step.hold;
  };
  if (!co_await Failure(load())) co_return true;
  RemoveTree(layer);
  co_return false;
}

Task<> StepCache::Save(const std::string& key, const Path& layer) {
  const PageFile file{Share(OpenFile(layer, O_RDONLY)), 0, std::filesystem::file_size(layer)};
  std::optional<SnapshotContent> basis = co_await store_.BasisFor(tenant_, known_->content);
  if (file.size < known_->size) basis.reset();  // Or pages beyond its end would stay.
  if (!basis) known_ = std::make_shared<Known>();
  known_->size = file.size;
  const PageCopies changed =
      co_await Offload(Lane::kComputing, [file, known = known_, scratch = layer.parent_path()] {
        known->hashes.CompareFile(file, known->changes);
        return CopyPages(file, known->changes.Collect(), scratch);
      });

  SnapshotRecord draft;
  draft.mutable_snapshot()->set_kind(Snapshot::BOOT);
  draft.mutable_needs()->set_disk_mib(file.size / 1_MiB);
  *draft.mutable_content() = basis.value_or(SnapshotContent());
  const SnapshotRecord saved = co_await store_.Commit(
      OwnerFor(key), draft, [&](ChunkWriter& writer, SnapshotContent& content) -> Task<> {
        content.set_disk(ToField(co_await StorePages(writer, FromBytes<ChunkRef>(content.disk()),
                                                     changed, Absent::kZeros)));
      });
  known_->content = saved.content();
  known_->changes.Forget();
  hold_ = co_await store_.Hold(tenant_, saved);
}

Task<> StepCache::Replace(const std::string& key, const Path& file) {
  const auto earlier = co_await catalog_.List(tenant_, OwnerFor(key).id);
  co_await Save(key, file);
  for (const auto& record : earlier) {
    if (!record->pending()) co_await Failure(catalog_.Delete(tenant_, record->snapshot().id()));
  }
}

}  // namespace bulkhead
