// What `--help` prints.
#pragma once

#include <string>

#include "cli/syntax.h"

namespace bulkhead {

// "bulkhead sandbox ls [OPTIONS] SANDBOX [PATH]"
std::string UsageLine(const Syntax& command);
std::string HelpText(const Syntax& command, size_t width);

}  // namespace bulkhead
