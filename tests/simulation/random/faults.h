// Faults of every kind, at random, and several at once.
#pragma once

#include <map>

#include "tests/simulation/simulation.h"

namespace bulkhead::simulation {

// By kind. A fault counts only if it bit: if there was something to kill, or a write to refuse.
using FaultCounts = std::map<std::string, uint64_t>;

// Injects faults for so long, and ends when the last of them has been mended.
Task<> InjectFaults(Simulation& simulation, Duration span, FaultCounts& counts);

}  // namespace bulkhead::simulation
