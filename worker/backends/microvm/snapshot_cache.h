// How a template's snapshot is made for a microVM.
//
// Its folder has `memory`, `disk`, `devices`, an `id`, and what an Imprinter left there, or else
// `no-imprint`, which says why it left nothing of use.
#pragma once

#include "worker/backends/microvm/boot.h"
#include "worker/backends/templates/warm_up.h"

namespace bulkhead {

struct SnapshotSource {
  Vmm& vmm;
  const Image& base;
  std::string pinned;  // The template's name and version.
  Blueprint blueprint;
  Path cache;
  Path scratch;  // For the files of a VM that is tried out.
};

// The folder, which is made first if there is none for this image, agent and VMM. `imprinter` may
// be null.
Task<Path> EnsureSnapshot(const SnapshotSource& source, Imprinter* imprinter,
                          const Progress& progress);

}  // namespace bulkhead
