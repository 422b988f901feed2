// What a microVM's next snapshot is compared with.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "schemas/sandbox_store.pb.h"
#include "snapshots/pages.h"

namespace bulkhead {

class TemplateSnapshot;

struct Lineage {
  SnapshotNeeds needs;
  KnownPages memory;
  KnownPages disk;
  std::optional<std::filesystem::file_time_type> disk_unchanged_since;
  // Until its first snapshot, which puts the template where it outlasts upgrades.
  std::shared_ptr<const TemplateSnapshot> origin;
  std::shared_ptr<const void> whole_memory;  // The file that it maps, if it was given one.
};

}  // namespace bulkhead
