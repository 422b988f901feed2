// Copies a paused microVM's state aside, and then stores it.
//
// A snapshot holds the devices' state, the disk, and the pages of memory that differ from the
// template. A restore maps the template and writes those pages over it, so clones share the rest.
#pragma once

#include "snapshots/catalog.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

struct VmCapture {
  std::string devices;
  PageScan memory;
  PageScan disk;
  std::optional<std::filesystem::file_time_type> disk_unchanged_since;
};

// Only what differs from the machine's lineage is copied.
Task<VmCapture> CaptureVm(Machine& machine, GuestMemory memory);

// `draft` has all of the record but its content.
Task<SnapshotRecord> StoreCapture(VmCapture& capture, SnapshotCatalog& catalog,
                                  const SandboxKey& owner, SnapshotRecord draft);

}  // namespace bulkhead
