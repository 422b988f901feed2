// Reads the part of the Dockerfile language that templates are written in.
#pragma once

#include <string_view>
#include <vector>

#include "schemas/template_store.pb.h"

namespace bulkhead::recipe {

// Throws kInvalidArgument, with the number of the line that it cannot take.
std::vector<Instruction> ParseDockerfile(std::string_view text);

// "line 3", or else the instruction itself: to begin an error's message.
std::string Whereabouts(const Instruction& instruction);

}  // namespace bulkhead::recipe
