// A snapshot's memory as one complete file, for a VMM that can map nothing else. The VMs that are
// restored from one snapshot share the file, and so every page that they have not written.
#pragma once

#include <map>

#include "snapshots/pages.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

class WholeMemories {
 public:
  struct Memory {
    SharedFd file;     // For VmSpec::memory_fd.
    KnownPages pages;  // Those that are not the template's.
    Semaphore assembling{1};
  };
  // What a snapshot's memory is made of.
  struct Parts {
    std::string template_id;
    SharedFd template_memory;
    ChunkStore& chunks;
    Digest pages;
  };

  explicit WholeMemories(Path folder) : folder_(std::move(folder)) {}

  // The file is kept for as long as anyone holds the result.
  Task<std::shared_ptr<const Memory>> Assemble(Vmm& vmm, Parts parts);

 private:
  Path folder_;
  std::map<std::string, std::weak_ptr<Memory>> in_use_;
};

}  // namespace bulkhead
