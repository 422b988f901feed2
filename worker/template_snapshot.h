// A template as a worker uses it: its image, booted once and saved, ready to be restored.
#pragma once

#include "schemas/config.pb.h"
#include "templates/image.h"
#include "worker/sandbox.h"

namespace bulkhead {

// Boots the image with its memory in `memory_fd`, and gives the sandbox once its agent answers.
// The disk is the file "disk" in `folder`.
Task<std::unique_ptr<Sandbox>> BootSandbox(Vmm& vmm, const Image& image,
                                           const Config::Worker& config, TemporaryFolder folder,
                                           int memory_fd);

class TemplateSnapshot {
 public:
  // The cached snapshot's folder. Makes it first if there is none for this image, agent and VMM.
  static Task<Path> Ensure(Vmm& vmm, const Image& image, const Config& config);
  // Holds it open, so it may be pruned from the cache afterwards.
  static Task<std::unique_ptr<TemplateSnapshot>> Load(Vmm& vmm, const Image& image,
                                                      const Config& config);

  // A running copy, with randomness of its own. Its files go in a new folder below `parent`.
  Task<std::unique_ptr<Sandbox>> Restore(const Path& parent) const;

 private:
  explicit TemplateSnapshot(Vmm& vmm) : vmm_(vmm) {}

  Vmm& vmm_;
  VmSpec spec_;
  Fd memory_;
  Fd disk_;
  std::string devices_;
};

}  // namespace bulkhead
