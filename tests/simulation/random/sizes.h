// Sizes of which any may be the one that a simulated worker runs out of.
#pragma once

#include <array>

#include "model/resources.h"
#include "tests/simulation/world/chance.h"

namespace bulkhead::simulation {

inline Resources AnySize(Chance& chance) {
  static constexpr std::array kSizes = {Resources{1, 192, 512}, Resources{1, 1280, 2048},
                                        Resources{4, 256, 2048}, Resources{1, 256, 4096}};
  return chance.Among(kSizes);
}

}  // namespace bulkhead::simulation
