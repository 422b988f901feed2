// What a microVM's next snapshot builds on.
#pragma once

#include "schemas/sandbox_store.pb.h"
#include "snapshots/changes.h"

namespace bulkhead {

struct BaseSnapshot;
struct Imprint;
class ServedDisk;
class TemplateSnapshot;

struct Lineage {
  SnapshotNeeds needs;
  SnapshotContent saved;  // Of its last snapshot, or the one that it was restored from.
  // Until its first snapshot, which puts the template where it outlasts upgrades.
  std::shared_ptr<const TemplateSnapshot> origin;
  std::shared_ptr<const BaseSnapshot> base;  // If it was restored from one.
  std::shared_ptr<const void> damage_alarm;
  std::shared_ptr<const Imprint> imprint;  // If it was revived from one.

  std::shared_ptr<ChangeLog> disk_changes = std::make_shared<ChangeLog>();
  // A disk that is a plain file has to be compared. It is served from its first snapshot on.
  std::shared_ptr<ServedDisk> served_disk;
  std::shared_ptr<PageHashes> disk_hashes = std::make_shared<PageHashes>();
};

}  // namespace bulkhead
