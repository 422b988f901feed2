// The options that give a VM its size.
#pragma once

#include <optional>
#include <string>

#include "cli/command_line.h"

namespace bulkhead {

// "512" is MiB. "512M", "2G", "1.5GiB" and the like are too, all in powers of 1,024. `option` is
// named in the error.
uint32_t ToMebibytes(std::string_view option, std::string_view text);

struct SizeOptions {
  // `otherwise` says what holds without the option: "the template's".
  void AddTo(Subcommand& command, std::string_view otherwise = "the template's");

  // To a JobSpec, a SandboxSpec, a SandboxUpdate or TemplateSettings.
  template <class Spec>
  void ApplyTo(Spec& spec) const {
    if (vcpus) spec.set_vcpus(CheckedVcpus());
    if (memory) spec.set_memory_mib(ToMebibytes("--memory", *memory));
    if (disk) spec.set_disk_mib(ToMebibytes("--disk", *disk));
  }

  std::optional<uint32_t> vcpus;
  std::optional<std::string> memory;
  std::optional<std::string> disk;

 private:
  uint32_t CheckedVcpus() const;
};

}  // namespace bulkhead
