// What the built-in templates lay over `base`. Each host builds these when it first needs them.
#pragma once

#include <functional>

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

struct LayerRecipe {
  std::string name;
  std::string text;  // For layers/build.sh.
};

// Over these images, the lowest first. Builds it if it is not cached, which takes the network but
// no root.
Task<Path> EnsureLayer(LayerRecipe recipe, std::vector<Path> below, Path cache,
                       const std::function<void(const std::string&)>& progress);

}  // namespace bulkhead
