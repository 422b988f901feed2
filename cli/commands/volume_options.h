// How volumes are named on the command line.
#pragma once

#include "cli/command_line.h"
#include "model/volume_spec.h"

namespace bulkhead {

// "NAME", or "NAME@VERSION".
VolumeMount ParseVolumeName(std::string_view text);

struct VolumeOptions {
  void AddTo(Subcommand& command);
  VolumeMounts Parse() const;

  std::vector<std::string> mounts;
};

// Tells of their conflicts.
void ExplainSaves(const VolumeSaves& saves);

}  // namespace bulkhead
