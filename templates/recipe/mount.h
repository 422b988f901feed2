// The value of `RUN --mount`.
#pragma once

#include <sys/types.h>

#include "templates/recipe/step.h"

namespace bulkhead::recipe {

// Not yet expanded. Nothing if the flag is no mount, or lacks the option.
std::optional<std::string> OptionOfMount(const Instruction::Flag& flag, const std::string& option);

// Adds it to the step, as a mount or as a variable. `value` is expanded, and `from` is the stage
// that it names, if any. Throws kInvalidArgument.
void AddMount(Step& step, std::string_view value, const Stage* from, const Egress& egress);

// A file with these contents, at the step's disposal.
Mount FileMount(const std::string& target, std::string contents, mode_t mode);

}  // namespace bulkhead::recipe
