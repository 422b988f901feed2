// --vmm, which stands for worker.vmm in the commands that run machines on this host.
#pragma once

#include <optional>
#include <string>

#include "base/io/process.h"
#include "cli/command_line.h"

namespace bulkhead {

struct VmmOption {
  void AddTo(Subcommand& command);
  // The variable that sets the key, if the option was given. Throws if it names no VMM.
  Environment AsOverride() const;

  std::optional<std::string> name;
};

}  // namespace bulkhead
