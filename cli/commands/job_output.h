// Shows a job as if it had run here: its streams on ours, its files in a folder, its exit code.
#pragma once

#include "base/http/events.h"
#include "base/io/files.h"
#include "schemas/job.pb.h"

namespace bulkhead {

// As in `timeout` and `docker run`: Bulkhead itself failed, or could not run the job.
constexpr int kCouldNotRun = 125;
constexpr int kTimedOutCode = 124;

void ShowEvent(const ServerEvent& event);
void ShowOutput(const Result& result);
// No name leads outside `folder`. One that tries is reported and skipped; the return is then false.
bool SaveFiles(const Result& result, const Path& folder);

// What the compiler said of code that did not compile, and the verdicts on test cases.
bool HasReport(const Result& result);
void ShowReport(const Result& result);

// "EXITED 1", or "WRONG_ANSWER"
std::string Standing(const Job& job);

int ExitCodeFor(const Result& result);
// Says what the exit code alone does not.
void ExplainOutcome(const Result& result);

}  // namespace bulkhead
