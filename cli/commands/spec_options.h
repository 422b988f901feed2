// The options with which `run` and `submit` describe a job.
#pragma once

#include "cli/command_line.h"
#include "cli/commands/egress_options.h"
#include "cli/commands/grading_options.h"
#include "cli/commands/size_options.h"
#include "cli/commands/volume_options.h"
#include "cli/terminal/standard_input.h"
#include "schemas/job.pb.h"

namespace bulkhead {

struct SpecOptions {
  void AddTo(Subcommand& command);
  // Reads the files that the options name. Standard input is read too if it is as far along as
  // `read_from`, and otherwise left to be streamed.
  Task<JobSpec> ToSpec(InputState read_from) const;
  // For a batch. There need be no program, and standard input is left alone.
  Task<JobSpec> ToDefaults() const;

  std::vector<std::string> words;  // The script, then its arguments.
  std::optional<std::string> code;
  std::string language;
  bool exec = false;
  bool entrypoint = false;
  std::vector<std::string> variables;
  std::vector<std::string> files;
  std::vector<std::string> collect;
  std::optional<std::string> input;
  std::optional<double> timeout;
  uint32_t max_output_bytes = 0;
  uint32_t max_attempts = 0;
  std::string template_name;
  std::string sandbox;
  std::string snapshot;
  std::string idempotency_key;
  std::string priority;
  std::vector<std::string> labels;
  GradingOptions grading;
  SizeOptions size;
  VolumeOptions volumes;
  bool require_microvm = false;
  EgressOptions egress;
};

}  // namespace bulkhead
