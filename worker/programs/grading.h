// Runs a program once for each test case, and gives the verdicts.
//
// A guest is sent only the input of the case that runs. What it prints is compared here, and timed
// by this host's clock, so not even its agent can have a wrong or late answer accepted.
#pragma once

#include "worker/programs/program_run.h"

namespace bulkhead {

// Runs one process in the job's machine.
using RunStep = std::function<Task<Result>(Invocation)>;

// `program` lacks only what is a case's own. `out_of_memory` is as in Config::Language.
Task<Result> GradeCases(const JobSpec& spec, Invocation program, std::string out_of_memory,
                        RunStep run);

// For a program that did not compile.
void FailCasesAsUncompiled(const JobSpec& spec, Result& result);

}  // namespace bulkhead
