// What a template boots from. Images are cached across installations, so they hold no identity.
#pragma once

#include <optional>
#include <string>

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

// Of an EROFS file in the cache. It differs for every build, even of one recipe.
std::string ImageVersion(const Path& file);

struct Image {
  std::string version() const { return ImageVersion(root()); }
  Path kernel() const { return folder / "vmlinux"; }
  Path root() const { return folder / "root.erofs"; }
  Path modules() const { return folder / "modules"; }
  Path more_modules() const { return folder / "more-modules"; }

  Path folder;
};

// The one that was installed with this binary, or else the cached one.
std::optional<Image> FindBaseImage(const Path& cache);
// Builds it if there is none, which takes a minute or two, and root or sudo.
Task<Image> EnsureBaseImage(const Path& cache);

}  // namespace bulkhead
