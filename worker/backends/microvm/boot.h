// Boots a VM from nothing. Only templates, builds and disk-only resumes do; the rest is restored.
#pragma once

#include "schemas/config.pb.h"
#include "schemas/template.pb.h"
#include "templates/image.h"
#include "worker/machines/machine.h"

namespace bulkhead {

// The files and sizes of a template's VMs on this host.
struct Blueprint {
  // Its disk is the file "disk" in the folder.
  VmSpec Spec(const Path& folder, int memory_fd) const;

  std::vector<std::string> layer_ids;  // The root first.
  std::vector<Path> layers;
  TemplateSettings settings;  // No size is 0.
};

Blueprint BaseBlueprint(const Image& base, const Config::Worker& config);

// Boots the kernel of `base`, with the guest's memory in `memory_fd`, and gives the machine once
// its agent answers. The disk is made if it is not there.
Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& base, const Blueprint& blueprint,
                                           TemporaryFolder folder, int memory_fd);
// A VM of the base image.
Task<std::unique_ptr<Machine>> BootMachine(Vmm& vmm, const Image& base, const Path& root,
                                           const Config::Worker& config, TemporaryFolder folder,
                                           int memory_fd);

// For a request that carries a user's wishes: the agent's refusal is kInvalidArgument.
Task<> Instruct(Machine& machine, const guest::Request& request);
// Gives the guest's programs the user, folder and variables of these settings.
Task<> Settle(Machine& machine, const TemplateSettings& settings);

}  // namespace bulkhead
