// Runs a JobSpec in a machine, and makes its Result: it compiles the code if that needs it, and
// runs the program once, or once for each case.
#pragma once

#include "model/program.h"
#include "worker/programs/program_input.h"
#include "worker/programs/program_run.h"

namespace bulkhead {

class Execution {
 public:
  // `spec` has passed CheckSpec. `config` has the operator's languages.
  explicit Execution(const JobSpec& spec, const Config& config = Config::default_instance())
      : spec_(spec), config_(config) {}

  // Ends within a few seconds of each of the spec's timeouts, whatever the guest does.
  Task<Result> Run(Machine& machine, RunPurpose purpose = RunPurpose::kJob);
  // Then, what a result with `output_omitted` lacks. It can be read even once the machine is gone.
  const std::optional<Pieces>& omitted_output() const { return omitted_output_; }

  void Cancel() { cancelled_.Set(); }

  ProgramInput& input() { return input_; }
  ProgramOutput& output() { return output_; }

 private:
  Task<Result> RunSteps();
  Task<Result> RunStep(Invocation step);
  Invocation NewStep(std::vector<std::string> command, uint32_t timeout_ms) const;
  Task<bool> IsModule();
  Task<std::optional<Result>> Compile(std::vector<std::string> command);
  Task<Result> RunOnce(Invocation program);
  Task<Result> RunCases(Invocation program, std::string out_of_memory);
  Task<> Collect(const Result& result, Task<> collection);
  Task<> RemoveBuildFolder();
  Task<> AddOutput(Result& result);

  const JobSpec& spec_;
  const Config& config_;
  Machine* machine_ = nullptr;  // Only for as long as Run.
  RunPurpose purpose_ = RunPurpose::kJob;
  ProgramPaths paths_;
  bool wrote_files_ = false;
  std::optional<Compilation> compilation_;
  Duration collect_time_{};
  Event cancelled_;
  ProgramInput input_{spec_};
  ProgramOutput output_;
  std::optional<Pieces> omitted_output_;
};

}  // namespace bulkhead
