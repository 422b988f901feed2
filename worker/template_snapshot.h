// A template as a worker uses it: its image, booted once and saved, ready to be restored.
#pragma once

#include "schemas/sandbox_store.pb.h"
#include "worker/boot.h"
#include "worker/warm_up.h"

namespace bulkhead {

class TemplateSnapshot {
 public:
  struct Source {
    Vmm& vmm;
    const Image& base;
    std::string pinned;  // The template's name and version.
    Blueprint blueprint;
    Path cache;
  };

  // The cached snapshot's folder. Makes it first if there is none for this image, agent and VMM.
  static Task<Path> Ensure(const Source& source, const Progress& progress);
  // Holds it open, so it may be pruned from the cache afterwards.
  static Task<std::shared_ptr<const TemplateSnapshot>> Load(Source source,
                                                            const Progress& progress);

  // A running copy, with randomness of its own. Its files go in a new folder below `parent`.
  Task<std::unique_ptr<Machine>> Restore(const Path& parent) const;

  // What a snapshot of one of its copies needs. Its template_id differs for every boot.
  const SnapshotNeeds& needs() const { return needs_; }
  const Blueprint& blueprint() const { return source_.blueprint; }
  const SharedFd& sealed_memory() const { return memory_; }
  const SharedFd& memory_file() const { return memory_file_; }

 private:
  explicit TemplateSnapshot(Source source) : source_(std::move(source)) {}

  Source source_;
  SnapshotNeeds needs_;
  SharedFd memory_;
  SharedFd memory_file_;
  SharedFd disk_;
  std::string devices_;
};

}  // namespace bulkhead
