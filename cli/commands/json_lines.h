// A file with one JSON message to a line.
#pragma once

#include "base/messages.h"

namespace bulkhead {

// Takes any line ends, and blank lines. `take` is given each other line with its number. If that
// throws for any, this throws at the end, naming each by number. `what` is a plural, such as
// "jobs".
void ForEachJsonLine(std::string_view text, std::string_view file_name, std::string_view what,
                     const std::function<void(std::string_view, size_t)>& take);

}  // namespace bulkhead
