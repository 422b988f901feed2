// Runs the program of a JobSpec in a machine, and makes its Result.
//
// The guest is hostile, its agent included, so every size is capped and every deadline kept here
// too.
#pragma once

#include "model/program.h"
#include "worker/programs/file_transfer.h"
#include "worker/programs/program_client.h"
#include "worker/programs/program_input.h"
#include "worker/programs/program_output.h"

namespace bulkhead {

class Execution {
 public:
  // kVisit is for a VM that has a past or a future of its own.
  enum class Purpose { kJob, kRehearsal, kVisit };

  // `spec` has passed CheckSpec.
  explicit Execution(const JobSpec& spec) : spec_(spec) {}

  // Ends within a few seconds of the spec's timeout, whatever the guest does.
  Task<Result> Run(Machine& machine, Purpose purpose = Purpose::kJob);
  // Then, what a result with `output_omitted` lacks. It can be read even once the machine is gone.
  const std::optional<Pieces>& omitted_output() const { return omitted_output_; }

  void Cancel() { cancelled_.Set(); }

  ProgramInput& input() { return input_; }
  ProgramOutput& output() { return output_; }

 private:
  bool visits() const { return purpose_ == Purpose::kVisit; }
  Task<ScriptKind> AskForScriptKind(Machine& machine) const;
  Task<> RunProgram(Machine& machine);
  Task<> SendBundledFiles(MessageStream& agent, const std::string& script) const;
  Task<> Collect(Machine& machine);
  Result MakeResult(Result::Outcome interruption) const;
  Task<> AddOutput(Result& result);

  const JobSpec& spec_;
  Purpose purpose_ = Purpose::kJob;
  Event cancelled_;
  ProgramInput input_{spec_};
  ProgramOutput output_;
  std::optional<Pieces> omitted_output_;

  // These refer to the machine, and last only as long as Run.
  std::optional<StagedFiles> staged_;
  std::optional<ProgramClient> program_;

  std::optional<ProgramEnd> end_;
  std::optional<std::string> refusal_;
  std::optional<Error> breakdown_;
};

}  // namespace bulkhead
