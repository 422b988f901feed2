// The templates' snapshots on this host's disk. Each is a folder, whose files are its backend's
// business.
#pragma once

#include <functional>

#include "base/async/task.h"
#include "worker/machines/template_cache.h"

namespace bulkhead {

struct SnapshotPlace {
  Path cache;
  std::string pinned;  // The template's name and version.
  const Blueprint& blueprint;
  std::string backend;  // All of it that the snapshot depends on.
};

// The folder for this template, agent and backend. If there is none, `make` first fills a draft.
Task<Path> EnsureSnapshotFolder(SnapshotPlace place, std::function<Task<>(const Path& draft)> make);

}  // namespace bulkhead
