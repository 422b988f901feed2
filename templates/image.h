// What a template boots from. Images are cached across installations, so they hold no identity.
#pragma once

#include <optional>
#include <string>

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

struct Image {
  // Differs for every build, even of one recipe.
  std::string version() const;
  Path kernel() const { return folder / "vmlinux"; }
  Path root() const { return folder / "root.erofs"; }
  Path modules() const { return folder / "modules"; }

  Path folder;
};

std::optional<Image> FindBaseImage(const Path& cache);
// Builds it if it is not cached, which takes a minute or two, and root or sudo.
Task<Image> EnsureBaseImage(const Path& cache);

}  // namespace bulkhead
