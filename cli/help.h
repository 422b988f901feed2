// What `--help` prints. CLI11's own formatter would neither wrap it nor show examples.
#pragma once

#include <string>

namespace bulkhead {

class CommandNode;

// "bulkhead sandbox ls [OPTIONS] SANDBOX [PATH]"
std::string UsageLine(const CommandNode& command);
std::string HelpText(const CommandNode& command, size_t width);

}  // namespace bulkhead
