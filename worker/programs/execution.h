// Runs one program in a machine and makes its Result.
//
// The guest is hostile, its agent included, so every size is capped and every deadline kept here.
#pragma once

#include "base/clock.h"
#include "model/program.h"
#include "schemas/job.pb.h"
#include "worker/machines/machine.h"

namespace bulkhead {

class Execution {
 public:
  // kVisit is for a VM that has a past or a future of its own.
  enum class Purpose { kJob, kRehearsal, kVisit };

  // `spec` has passed CheckSpec.
  explicit Execution(const JobSpec& spec) : spec_(spec) {}

  // Ends within a few seconds of the spec's timeout, whatever the guest does.
  Task<Result> Run(Machine& machine, Purpose purpose = Purpose::kJob);
  void Cancel() { cancelled_.Set(); }

  // The output so far.
  const std::string& out() const { return out_; }
  const std::string& err() const { return err_; }
  Signal& output_grew() { return output_grew_; }

 private:
  Task<ScriptKind> AskForScriptKind(Machine& machine) const;
  std::string ScriptPath() const;
  guest::Request MakeRequest() const;
  Task<> Converse(Machine& machine);
  Task<> SendInput(MessageStream& guest) const;
  Task<> ReceiveEvents(MessageStream& guest);
  void AddOutput(std::string& output, std::string_view bytes);
  // Returns false once there is no room for more.
  bool AddFilePiece(const guest::FilePiece& piece);
  Task<> Stop(Machine& machine);
  void SetOutcome(Result::Outcome interruption);

  const JobSpec& spec_;
  Purpose purpose_ = Purpose::kJob;
  const uint32_t handle_ = static_cast<uint32_t>(Now().time_since_epoch().count());
  ScriptKind script_kind_ = ScriptKind::kPlain;
  Event cancelled_;
  bool stopping_ = false;

  std::string out_;
  std::string err_;
  Signal output_grew_;
  std::optional<guest::Exit> exit_;
  std::optional<std::string> refusal_;
  std::optional<Error> breakdown_;
  Event program_ended_;
  size_t file_bytes_ = 0;
  bool skipping_file_ = true;
  Result result_;
};

}  // namespace bulkhead
