// The options that give a job test cases, and limits of its own for compiling and for memory.
#pragma once

#include "cli/command_line.h"
#include "schemas/job.pb.h"

namespace bulkhead {

struct GradingOptions {
  void AddTo(const Subcommand& to);
  void ApplyTo(JobSpec& spec) const;

  std::optional<std::string> cases;
  bool exact = false;
  std::optional<double> tolerance;
  bool stop_at_first_failure = false;
  std::optional<double> compile_timeout;
  std::optional<std::string> memory_limit;
};

}  // namespace bulkhead
