// How a spec's `language` and `code` become a file and command lines.
#pragma once

#include <string>
#include <vector>

#include "schemas/config.pb.h"
#include "schemas/job.pb.h"

namespace bulkhead {

// The spec's `filename` if it suits the language, and else the language's own, such as "main.py".
std::string ScriptName(const JobSpec& spec, const Config::Language& language);

// The code as its interpreter needs it: without a byte order mark, and with Unix line ends.
std::string ScriptText(const JobSpec& spec);

// Node before 20.19 runs an ES module only from a file that is named as one. This is false unless
// the code is JavaScript with a word in it that a module needs, which only spares most jobs a
// check.
bool MayBeModule(const JobSpec& spec, const Config::Language& language);

// Where the code is, and the folder for what is compiled from it.
struct ProgramPaths {
  std::string script;
  std::string out = "/tmp";
};

// A language's `compile` or `run`, with "{file}", "{stem}" and "{out}" filled in.
std::vector<std::string> Expand(const google::protobuf::RepeatedPtrField<std::string>& words,
                                const ProgramPaths& paths);

}  // namespace bulkhead
