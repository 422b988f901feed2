// One process of a job, from its files to its end: a compiler, the program, or a test case.
//
// The guest is hostile, its agent included, so every deadline is kept here too.
#pragma once

#include "base/io/pieces.h"
#include "worker/programs/file_transfer.h"
#include "worker/programs/program_client.h"
#include "worker/programs/program_output.h"

namespace bulkhead {

// kVisit is for a VM that has a past or a future of its own.
enum class RunPurpose { kJob, kRehearsal, kVisit };

struct Invocation {
  std::vector<std::string> command;
  std::string script;  // The word of that where the spec's code goes, if one is.
  google::protobuf::Map<std::string, std::string> env;
  bool writes_files = false;  // The spec's.
  bool collects = false;
  bool tidy = false;  // As in guest::Foreground.
  uint32_t timeout_ms = 0;
  uint32_t memory_limit_mib = 0;
  uint64_t max_output_bytes = 0;
  ByteSource input;  // It may have none.
  ProgramClient::Output output;
};

class ProgramRun {
 public:
  ProgramRun(Machine& machine, const JobSpec& spec, RunPurpose purpose, Invocation invocation)
      : machine_(machine), spec_(spec), purpose_(purpose), invocation_(std::move(invocation)) {}

  // Ends within a few seconds of the timeout, whatever the guest does. The result has no output.
  Task<Result> Run(Event& cancelled);
  // Then, if the agent reported its end, the files that the spec collects.
  bool ended() const { return end_.has_value(); }
  Task<> Collect(ProgramOutput& output);

 private:
  bool visits() const { return purpose_ == RunPurpose::kVisit; }
  Task<> RunProgram();
  Task<> SendBundledFiles(MessageStream& agent) const;
  Result MakeResult(Result::Outcome interruption) const;

  Machine& machine_;
  const JobSpec& spec_;
  const RunPurpose purpose_;
  const Invocation invocation_;
  std::optional<StagedFiles> staged_;
  std::optional<ProgramClient> program_;
  std::optional<ProgramEnd> end_;
  std::optional<std::string> refusal_;
  std::optional<Error> breakdown_;
};

}  // namespace bulkhead
