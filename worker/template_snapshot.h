// A template as a worker uses it: its image, booted once and saved, ready to be restored.
#pragma once

#include "schemas/config.pb.h"
#include "templates/image.h"
#include "worker/machine.h"

namespace bulkhead {

// Boots the image with its memory in `memory_fd`, and gives the machine once its agent answers.
// The disk is the file "disk" in `folder`, which is made if it is not there.
Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& image, const Path& root,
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
  Task<std::unique_ptr<Machine>> Restore(const Path& parent) const;

  // Differs for every boot, as the memory does.
  const std::string& id() const { return id_; }
  const SharedFd& sealed_memory() const { return memory_; }
  const SharedFd& memory_file() const { return memory_file_; }

 private:
  explicit TemplateSnapshot(Vmm& vmm) : vmm_(vmm) {}

  Vmm& vmm_;
  VmSpec spec_;
  std::string id_;
  SharedFd memory_;
  SharedFd memory_file_;
  Fd disk_;
  std::string devices_;
};

}  // namespace bulkhead
