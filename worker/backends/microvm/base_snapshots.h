// The snapshots from which this host's microVMs were restored. The VMs of one snapshot map one file
// of its memory, and so share every page that they have not written.
#pragma once

#include "base/async/sync.h"
#include "snapshots/page_fetcher.h"
#include "worker/backends/backend.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

struct BaseSnapshot {
  std::shared_ptr<PageFetcher> fetcher;
  std::string devices;
  // These are as in a VmSpec. On a host that cannot serve files, the first is all there is.
  SharedFd memory;
  std::shared_ptr<ServedFile> served_memory;
  SharedFd served_parts;
  Semaphore opening{1};
};

class BaseSnapshots {
 public:
  // `folder` is for drafts.
  BaseSnapshots(const BackendContext& context, Vmm& vmm, bool serves_files, Path folder)
      : context_(context), vmm_(vmm), serves_files_(serves_files), folder_(std::move(folder)) {}

  // It is kept for as long as anyone holds the result.
  Task<std::shared_ptr<const BaseSnapshot>> Open(const Tenant& tenant, const SnapshotRecord& record,
                                                 SharedFd template_memory);

 private:
  Task<SharedFd> AssembleMemory(const OpenSnapshot& snapshot, SharedFd template_memory);

  const BackendContext& context_;
  Vmm& vmm_;
  const bool serves_files_;
  const Path folder_;
  std::map<std::string, std::weak_ptr<BaseSnapshot>> in_use_;
};

// The same for a snapshot and its copies, and for nothing else.
std::string ContentKey(const Tenant& tenant, const SnapshotRecord& record);

}  // namespace bulkhead
