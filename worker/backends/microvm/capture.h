// Copies aside what has changed in a paused microVM, and then stores it.
//
// A snapshot holds the devices' state, the disk, and the pages of memory that differ from the
// template.
#pragma once

#include "snapshots/content_store.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

struct VmCapture {
  // Replaces `content`, which is what the machine's lineage has saved.
  Task<> Store(ChunkWriter& writer, SnapshotContent& content) const;

  std::string devices;
  PageCopies memory;
  PageCopies disk;
};

// With `serve_disk`, a disk that is a plain file becomes a served one, whose changes are then
// known.
// `meanwhile` runs while the pages are copied.
Task<VmCapture> CaptureVm(Machine& machine, GuestMemory memory, bool serve_disk,
                          std::function<Task<>()> meanwhile = {});

}  // namespace bulkhead
