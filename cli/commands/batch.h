// Submits a file of jobs, one JSON spec to a line.
#pragma once

#include "cli/api_client.h"
#include "schemas/batch.pb.h"

namespace bulkhead {

struct BatchFile {
  struct Line {
    size_t number;
    std::string json;
    std::string chosen_id;
  };

  // Throws, naming each line that is not a spec. The rest is the server's to judge.
  static BatchFile Parse(std::string_view text, std::string name);

  // With "jobs[N]" turned into the number of that job's line. `first` is the line of jobs[0].
  std::string WithLineNumbers(std::string_view message, size_t first) const;

  std::string name;
  std::vector<Line> lines;
};

struct BatchOutput {
  bool wait = false;  // Print each finished job as JSON, not its id.
  bool json = false;
};

// Prints a line for each job, in the file's order, and waits while the queue is full. A file that
// is too large for one batch becomes several, each with this `head`.
Task<> SubmitBatch(ApiClient& api, const BatchFile& file, BatchSpec head, BatchOutput output);

}  // namespace bulkhead
