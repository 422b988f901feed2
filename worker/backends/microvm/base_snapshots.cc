#include "worker/backends/microvm/base_snapshots.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/async/lanes.h"
#include "base/io/extent_set.h"
#include "worker/backends/microvm/lazy/served_memory.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {
namespace {

// As the bytes of Extents. They go by the tree's lowest nodes, which need not be read for that, and
// are joined until they are few enough to be a mapping each.
Task<std::string> PartsWithPages(const OpenSnapshot& snapshot, uint64_t memory_bytes) {
  constexpr size_t kMostParts = 2048;
  std::vector<Extent> parts;
  co_await WalkPageTree(*snapshot.reader, snapshot.memory(), [&](const Subtree& subtree) {
    if (subtree.is_lowest_node() && subtree.extent().offset < memory_bytes)
      parts.push_back(subtree.extent());
    return !subtree.is_lowest_node();
  });
  parts = JoinAcrossGaps(parts, 0);
  for (uint64_t gap = 128_KiB; parts.size() > kMostParts; gap *= 2)
    parts = JoinAcrossGaps(parts, gap);
  std::string bytes;
  for (const Extent& part : parts) bytes += BytesOf(part);
  co_return bytes;
}

}  // namespace

std::string ContentKey(const Tenant& tenant, const SnapshotRecord& record) {
  const SnapshotContent& content = record.content();
  return Format("{} {} {} {}{} {}{}", tenant.str(), record.needs().template_id(), content.devices(),
                content.memory(), content.disk(), record.devices_digest(),
                record.memory_digest() + record.disk_digest());
}

Task<std::shared_ptr<const BaseSnapshot>> BaseSnapshots::Open(const Tenant& tenant,
                                                              const SnapshotRecord& record,
                                                              SharedFd template_memory) {
  std::erase_if(in_use_, [](const auto& entry) {
    const auto base = entry.second.lock();
    return !base || (base->fetcher && base->fetcher->damage());
  });
  auto& known = in_use_[ContentKey(tenant, record)];
  const std::shared_ptr<BaseSnapshot> base =
      known.expired() ? std::make_shared<BaseSnapshot>() : known.lock();
  known = base;
  const auto turn = co_await base->opening.Acquire();
  if (base->fetcher) co_return base;

  const auto fetcher =
      std::make_shared<PageFetcher>(co_await context_.contents.Open(tenant, record));
  const OpenSnapshot& snapshot = fetcher->snapshot();
  base->devices = co_await snapshot.ReadDevices();
  base->memory = template_memory;
  if (serves_files_) {
    base->served_memory = std::make_shared<ServedMemory>(
        PageFile{template_memory, 0, record.needs().memory_mib() * 1_MiB},
        fetcher->SourceOf(snapshot.memory()));
    base->served_parts =
        Share(SealedFile(co_await PartsWithPages(snapshot, record.needs().memory_mib() * 1_MiB)));
    const Config::S3& s3 = context_.config.s3();
    if (!s3.bucket().empty() && s3.cache_mib() > 0 && record.made_on() != context_.worker)
      fetcher->PrefetchLater();
  } else {
    base->memory = co_await AssembleMemory(snapshot, template_memory);
  }
  base->fetcher = fetcher;
  co_return base;
}

Task<SharedFd> BaseSnapshots::AssembleMemory(const OpenSnapshot& snapshot,
                                             SharedFd template_memory) {
  const TemporaryFolder draft(folder_, "memory-");
  const Path path = draft / "memory";
  const SharedFd file = Share(OpenFile(path, O_WRONLY | O_CREAT));
  co_await Offload(Lane::kWriting, [from = std::move(template_memory), file] {
    if (ioctl(file->get(), FICLONE, from->get()) != 0) CopySparse(from->get(), file->get());
  });
  co_await LoadPages(*snapshot.reader, snapshot.memory(),
                     {file, 0, std::filesystem::file_size(path)});
  co_return co_await vmm_.HoldMemory(path);
}

}  // namespace bulkhead
