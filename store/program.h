// How a spec's `language` and `code` become a file and a command line.
#pragma once

#include <string>
#include <vector>

#include "schemas/job.pb.h"

namespace bulkhead {

// "main.py", for one. Throws kInvalidArgument for an unknown language.
std::string ScriptName(const JobSpec& spec);
// The code as its interpreter needs it: without a byte order mark, and with Unix line ends.
std::string ScriptText(const JobSpec& spec);
// With `args` at the end. Also for a spec that has `command`.
std::vector<std::string> ProgramWords(const JobSpec& spec);

}  // namespace bulkhead
