// Submits a file of jobs, one JSON spec to a line.
#pragma once

#include <vector>

#include "cli/api_client.h"

namespace bulkhead {

struct BatchLine {
  size_t number;
  JobSpec spec;
};

// Takes any line ends, and blank lines. If any line is bad, this throws, naming each by number, so
// that nothing is submitted until all of it can be.
std::vector<BatchLine> ParseBatch(std::string_view text, std::string_view file_name);

struct BatchOutput {
  bool wait = false;  // Print each finished job as JSON, not its id.
  bool json = false;
};

// Prints a line for each job, in the file's order, and waits while the queue is full. Returns
// whether the server accepted them all.
Task<bool> SubmitBatch(ApiClient& api, std::vector<BatchLine> lines, std::string file_name,
                       BatchOutput output);

}  // namespace bulkhead
