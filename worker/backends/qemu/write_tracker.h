// Finds the pages that a QEMU has written since its last snapshot, of which it keeps no log for us.
//
// From Linux 6.7 on, the kernel marks them, given a userfaultfd that QEMU has made for us. Before
// that, all that it has ever written is compared with what it was. These calls block.
#pragma once

#include "snapshots/changes.h"
#include "worker/backends/microvm/mapped_memory.h"

namespace bulkhead {

class WriteTracker {
 public:
  // `faults` is the userfaultfd, or empty.
  WriteTracker(MappedMemory memory, Fd faults);

  PageFile memory() const { return memory_.AsFile(); }

  // Of a paused VM. These are as ChangeLog's.
  std::vector<Extent> Collect();
  void Forget() { log_.Forget(); }
  void AddAllWritten() { log_.Add(memory_.Written()); }

 private:
  void CollectMarked();

  const MappedMemory memory_;
  Fd faults_;  // Empty unless the kernel marks them.
  ChangeLog log_;
  PageHashes hashes_;
};

}  // namespace bulkhead
