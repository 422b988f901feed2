// A template as a worker uses it: its image, booted once and saved, ready to be restored.
#pragma once

#include "schemas/sandbox_store.pb.h"
#include "worker/backends/backend.h"
#include "worker/backends/microvm/snapshot_cache.h"

namespace bulkhead {

class TemplateSnapshot final : public PreparedTemplate,
                               public std::enable_shared_from_this<TemplateSnapshot> {
 public:
  // Makes it first if the cache has none for this image, agent and VMM. Holds it open, so it may be
  // pruned from the cache afterwards.
  static Task<std::shared_ptr<const TemplateSnapshot>> Load(SnapshotSource source,
                                                            const Progress& progress);

  Task<std::unique_ptr<Machine>> Start(const Path& parent, DriveFiles volumes) const override;
  Task<> Rehearse(Machine& machine, Interpreter expected) const override;

  // What a snapshot of one of its copies needs. Its template_id differs for every boot.
  const SnapshotNeeds& needs() const { return needs_; }
  const Blueprint& blueprint() const { return source_.blueprint; }
  const SharedFd& sealed_memory() const { return memory_; }
  const SharedFd& memory_file() const { return memory_file_; }

 private:
  explicit TemplateSnapshot(SnapshotSource source) : source_(std::move(source)) {}

  static Task<std::shared_ptr<TemplateSnapshot>> Open(const SnapshotSource& source,
                                                      const Path& folder);
  // Throws unless a copy of it can run a job.
  Task<> TryImprint(const Path& folder);

  SnapshotSource source_;
  SnapshotNeeds needs_;
  SharedFd memory_;
  SharedFd memory_file_;
  SharedFd disk_;
  std::string devices_;
  std::shared_ptr<Imprint> imprint_;
};

}  // namespace bulkhead
