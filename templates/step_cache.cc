#include "templates/step_cache.h"

#include <fcntl.h>

#include "base/async/offload.h"

namespace bulkhead {
namespace {

constexpr std::string_view kStepPrefix = "step-";

}  // namespace

bool IsStep(const SandboxId& owner) { return owner.str().starts_with(kStepPrefix); }

SandboxKey StepCache::OwnerFor(const std::string& key) const {
  return {tenant_, SandboxId(Format("{}{}", kStepPrefix, key.substr(0, 48)))};
}

Task<bool> StepCache::Load(const std::string& key, const Path& layer) {
  auto records = co_await catalog_.List(tenant_, OwnerFor(key).id);
  std::erase_if(records, [](const auto& record) { return record->pending() || record->deleted(); });
  if (records.empty()) co_return false;
  const SnapshotRecord& latest = records.back().value;
  const auto load = [&]() -> Task<> {
    // A step expires by its age, and later ones will rest on this one's chunks.
    if (WallNow() - FromTimestamp(latest.snapshot().created_at()) > 30min)
      co_await catalog_.Copy(OwnerFor(key), latest, Snapshot::BOOT);
    const PageFile file{Share(OpenFile(layer, O_WRONLY | O_CREAT | O_TRUNC)), 0,
                        latest.needs().disk_mib() * 1_MiB};
    SetFileSize(*file.file, file.size);
    pages_ = co_await LoadPages(catalog_.chunks(tenant_), Digest::From(latest.disk()), file);
  };
  if (!co_await Failure(load())) co_return true;
  RemoveTree(layer);
  co_return false;
}

Task<> StepCache::Save(const std::string& key, const Path& layer) {
  co_await catalog_.chunks(tenant_).Refresh();
  DistrustLostPages(pages_, catalog_.chunks(tenant_));
  const PageFile file{Share(OpenFile(layer, O_RDONLY)), 0, std::filesystem::file_size(layer)};
  PageScan scan = co_await Offload([file, before = pages_, scratch = layer.parent_path()] {
    return ScanPages(file, DataExtents(file.file->get()), Scanned::kAllData, before, scratch);
  });
  SnapshotRecord draft;
  draft.mutable_snapshot()->set_kind(Snapshot::BOOT);
  draft.mutable_needs()->set_disk_mib(file.size / 1_MiB);
  co_await catalog_.Commit(
      OwnerFor(key), draft, [&](ChunkWriter& writer, SnapshotRecord& record) -> Task<> {
        PageScan no_memory;
        record.set_disk(std::string((co_await StorePages(scan, writer)).view()));
        record.set_memory(std::string((co_await StorePages(no_memory, writer)).view()));
        record.set_devices(record.memory());
      });
  pages_ = std::move(scan.pages);
}

Task<> StepCache::Replace(const std::string& key, const Path& file) {
  const auto earlier = co_await catalog_.List(tenant_, OwnerFor(key).id);
  co_await Save(key, file);
  for (const auto& record : earlier) {
    if (!record->pending()) co_await Failure(catalog_.Delete(tenant_, record->snapshot().id()));
  }
}

}  // namespace bulkhead
