#include "store/reserve.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/io/disk.h"

namespace bulkhead {
namespace {

void RefuseFor(const std::string& shortage) {
  if (shortage.empty()) return;
  Fail(Code::kExhausted, "{}; new work is refused until some is freed", shortage);
}

}  // namespace

std::string Reserve::Shortage(std::string_view place, uint64_t free, uint64_t capacity) const {
  const auto& storage = config_.storage();
  // The default would take all of a small disk.
  const uint64_t reserve = std::min<uint64_t>(storage.reserve_mib() * 1_MiB,
                                              capacity / (storage.has_reserve_mib() ? 1 : 8));
  if (free >= reserve) return "";
  return Format("{} is nearly full: {} MiB is free, and storage.reserve_mib keeps {}", place,
                free / 1_MiB, reserve / 1_MiB);
}

std::string Reserve::ShortageIn(const Path& folder) const {
  const DiskSpace disk = DiskSpaceAt(Path(config_.storage().data_dir()) / folder);
  return Shortage(Format("the disk of the folder {}", folder.native()), disk.free, disk.capacity);
}

std::string Reserve::ShortageForRecords() const {
  if (use_.limit) {
    const uint64_t free = *use_.limit - std::min(use_.bytes, *use_.limit);
    if (auto shortage = Shortage("JetStream's storage", free, *use_.limit); !shortage.empty())
      return shortage;
  }
  return Exists(Path(config_.storage().data_dir()) / "jetstream") ? ShortageIn("jetstream") : "";
}

void Reserve::RequireForRecords() const { RefuseFor(ShortageForRecords()); }

void Reserve::RequireForBlobs() const {
  RequireForRecords();
  if (config_.s3().bucket().empty()) RefuseFor(ShortageIn("blobs"));
}

Task<> Reserve::KeepMeasuring() {
  const uint64_t configured = config_.nats().max_storage_mib() * 1_MiB;
  for (;; co_await Sleep(use_.limit ? 1s : 30s)) {
    std::optional<AccountStorage> use;
    if (co_await Failure(StoreResult(Retry([this] { return jetstream_.Storage(); }), use)))
      continue;
    use_ = *use;
    if (configured > 0) use_.limit = std::min(configured, use_.limit.value_or(configured));
  }
}

void RequireDiskSpace(const Path& folder, uint64_t bytes) {
  const DiskSpace disk = DiskSpaceAt(folder);
  // JetStream rewrites blocks of up to 8 MiB to compact them.
  if (disk.free >= bytes + std::min<uint64_t>(32_MiB, disk.capacity / 32)) return;
  FailWithErrno("write to the data folder", ENOSPC);
}

}  // namespace bulkhead
