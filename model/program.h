// How a spec's `language` and `code` become a file and a command line.
#pragma once

#include <string>
#include <vector>

#include "schemas/job.pb.h"

namespace bulkhead {

// Node before 20.19 runs an ES module only from a file that is named as one.
enum class ScriptKind { kPlain, kEcmaScriptModule };

// False unless the code is JavaScript, with a word somewhere in it that a module needs. This only
// spares most jobs the check.
bool MayBeModule(const JobSpec& spec);
// A job that exits with 1 if Node cannot compile the code as CommonJS, which makes it a module.
JobSpec ModuleCheck(const JobSpec& spec);

// "main.py", for one. Throws kInvalidArgument for an unknown language.
std::string ScriptName(const JobSpec& spec, ScriptKind kind);
// The code as its interpreter needs it: without a byte order mark, and with Unix line ends.
std::string ScriptText(const JobSpec& spec);
// With `args` at the end. Also for a spec that has `command`.
std::vector<std::string> ProgramWords(const JobSpec& spec, ScriptKind kind);

}  // namespace bulkhead
