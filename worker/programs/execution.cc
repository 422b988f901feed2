#include "worker/programs/execution.h"

#include <csignal>

#include "base/async/combinators.h"
#include "base/io/relative_path.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

constexpr size_t kPieceBytes = 64_KiB;
constexpr size_t kMaxCollectedBytes = 64_MiB;
constexpr int kMaxCollectedFiles = 10'000;
constexpr Duration kTimeToCollect = 20s;
constexpr Duration kTimeToStop = 1500ms;

Task<> SendFile(MessageStream& guest, const std::string& path, std::string_view contents,
                bool executable) {
  guest::Input input;
  input.mutable_file()->set_path(path);
  input.mutable_file()->set_executable(executable);
  do {
    input.mutable_file()->set_data(std::string(contents.substr(0, kPieceBytes)));
    contents.remove_prefix(input.file().data().size());
    co_await guest.Send(input);
    input.Clear();
  } while (!contents.empty());
}

struct ShownOutput {
  std::string text;
  std::optional<std::string> exact;
};

ShownOutput Show(std::string_view bytes, size_t limit) {
  if (bytes.size() == limit && IsUtf8(WholeCharacters(bytes))) bytes = WholeCharacters(bytes);
  if (IsUtf8(bytes)) return {std::string(bytes)};
  return {ToValidUtf8(bytes), std::string(bytes)};
}

}  // namespace

Task<Result> Execution::Run(Machine& machine, Purpose purpose) {
  purpose_ = purpose;
  Stopwatch stopwatch;
  TaskSet conversation;
  conversation.Spawn([&]() -> Task<> {
    breakdown_ = co_await Failure(Converse(machine));
    program_ended_.Set();
  });
  constexpr std::array kEnds = {Result::OUTCOME_UNSPECIFIED, Result::TIMED_OUT, Result::CANCELLED};
  const Result::Outcome interruption = kEnds.at(co_await Race(
      program_ended_.Wait(), machine.LetRunFor(spec_.timeout_ms() * 1ms), cancelled_.Wait()));
  if (interruption) co_await Within(kTimeToStop, Stop(machine));
  result_.mutable_timings()->set_run_ms(Milliseconds(stopwatch.Lap()));

  if (exit_ && !spec_.collect().empty()) {
    const bool whole =
        co_await Within(interruption ? kTimeToStop : kTimeToCollect, conversation.Join());
    if (!whole || breakdown_ || refusal_) {
      if (!skipping_file_) result_.mutable_files()->RemoveLast();
      result_.set_truncated(true);
    }
  }
  // So that what is left of it does not run in the job's time.
  if (purpose_ == Purpose::kRehearsal) co_await Within(kTimeToCollect, conversation.Join());
  conversation.Cancel();
  result_.mutable_timings()->set_collect_ms(Milliseconds(stopwatch.Lap()));

  SetOutcome(interruption);
  const size_t cut_at = result_.truncated() ? spec_.max_output_bytes() : SIZE_MAX;
  ShownOutput out = Show(out_, cut_at);
  ShownOutput err = Show(err_, cut_at);
  result_.set_stdout(std::move(out.text));
  result_.set_stderr(std::move(err.text));
  if (out.exact) result_.set_stdout_base64(std::move(*out.exact));
  if (err.exact) result_.set_stderr_base64(std::move(*err.exact));
  co_return std::move(result_);
}

Task<ScriptKind> Execution::AskForScriptKind(Machine& machine) const {
  if (!MayBeModule(spec_)) co_return ScriptKind::kPlain;
  const JobSpec check = ModuleCheck(spec_);
  const Result result = co_await Execution(check).Run(machine, purpose_);
  co_return result.exit_code() == 1 ? ScriptKind::kEcmaScriptModule : ScriptKind::kPlain;
}

// On a visit the code must overwrite nothing, yet lie beside the files that it imports.
std::string Execution::ScriptPath() const {
  const std::string name = ScriptName(spec_, script_kind_);
  return purpose_ == Purpose::kVisit ? Format(".bulkhead-{:08x}-{}", handle_, name) : name;
}

guest::Request Execution::MakeRequest() const {
  guest::Request request;
  guest::Run& run = *request.mutable_run();
  run.set_handle(handle_);
  run.set_unix_nanos(WallNow().time_since_epoch() / 1ns);
  for (std::string& word : ProgramWords(spec_, script_kind_)) run.add_argv(std::move(word));
  run.set_lasting(purpose_ == Purpose::kVisit);
  if (spec_.command().empty()) {
    run.set_script(ScriptPath());
    run.set_argv(run.argv_size() - spec_.args_size() - 1, ScriptPath());
  }
  *run.mutable_env() = spec_.env();
  *run.mutable_collect() = spec_.collect();
  run.set_max_output_bytes(uint64_t{spec_.max_output_bytes()} + 1);  // One more shows truncation.
  run.set_rehearsal(purpose_ == Purpose::kRehearsal);
  return request;
}

Task<> Execution::Converse(Machine& machine) {
  if (purpose_ != Purpose::kVisit) co_await machine.Resume();  // Its keeper may have it paused.
  script_kind_ = co_await AskForScriptKind(machine);
  if (stopping_) co_return;
  const auto guest = co_await machine.Open(MakeRequest());
  TaskSet sender;  // A program need not read its input.
  sender.Spawn(Discard(Failure(SendInput(*guest))));
  co_await ReceiveEvents(*guest);
}

Task<> Execution::SendInput(MessageStream& guest) const {
  if (spec_.command().empty()) co_await SendFile(guest, ScriptPath(), ScriptText(spec_), false);
  for (const File& file : spec_.files()) {
    co_await SendFile(guest, file.path(), file.has_text() ? file.text() : file.base64(),
                      file.executable());
  }
  guest::Input input;
  input.set_start(true);
  co_await guest.Send(input);
  std::string_view rest = spec_.stdin().empty() ? spec_.stdin_base64() : spec_.stdin();
  for (; !rest.empty(); rest.remove_prefix(input.stdin().size())) {
    input.set_stdin(std::string(rest.substr(0, kPieceBytes)));
    co_await guest.Send(input);
  }
  guest.stream().CloseWrite();
}

Task<> Execution::ReceiveEvents(MessageStream& guest) {
  for (;;) {
    const auto event = co_await guest.Expect<guest::Event>();
    switch (event.kind_case()) {
      case guest::Event::kStdout:
        AddOutput(out_, event.stdout());
        break;
      case guest::Event::kStderr:
        AddOutput(err_, event.stderr());
        break;
      case guest::Event::kExit:
        exit_ = event.exit();
        program_ended_.Set();
        break;
      case guest::Event::kFile:
        if (!exit_ || spec_.collect().empty() || !AddFilePiece(event.file())) co_return;
        break;
      case guest::Event::kFailure:
        refusal_ = std::string(WholeCharacters(event.failure().substr(0, 1_KiB)));
        co_return;
      default:
        co_return;
    }
  }
}

void Execution::AddOutput(std::string& output, std::string_view bytes) {
  const size_t room = spec_.max_output_bytes() - output.size();
  if (bytes.size() > room) result_.set_truncated(true);
  output += bytes.substr(0, room);
  output_grew_.Notify();
}

bool Execution::AddFilePiece(const guest::FilePiece& piece) {
  if (!piece.path().empty()) {
    // Clients write these files, so no name that could leave their folder gets that far.
    const std::string path = ToValidUtf8(piece.path());
    const bool full = result_.files_size() == kMaxCollectedFiles;
    skipping_file_ = full || !IsContainedPath(path);
    if (skipping_file_) {
      result_.set_truncated(true);
      return !full;
    }
    File& file = *result_.add_files();
    file.set_path(path);
    file.set_base64("");
    if (piece.executable()) file.set_executable(true);
  }
  if (skipping_file_) return true;
  file_bytes_ += piece.path().size() + piece.data().size();
  if (file_bytes_ > kMaxCollectedBytes) {  // A file is returned whole or not at all.
    result_.mutable_files()->RemoveLast();
    result_.set_truncated(true);
    skipping_file_ = true;
    return false;
  }
  *result_.mutable_files()->rbegin()->mutable_base64() += piece.data();
  return true;
}

Task<> Execution::Stop(Machine& machine) {
  stopping_ = true;
  guest::Request request;
  request.mutable_kill()->set_handle(handle_);
  co_await Failure(machine.Call(request));
  co_await program_ended_.Wait();
}

void Execution::SetOutcome(Result::Outcome interruption) {
  const auto set = [&](Result::Outcome outcome, std::string error = {}) {
    result_.set_outcome(outcome);
    result_.set_error(std::move(error));
  };
  result_.set_exit_code(exit_ ? exit_->code() & 0xff : interruption ? 128 + SIGKILL : -1);
  result_.set_signal(exit_ ? exit_->signal() & 0x7f : interruption ? SIGKILL : 0);
  if (interruption == Result::TIMED_OUT) {
    set(interruption, Format("the job ran for more than its timeout of {} ms", spec_.timeout_ms()));
  } else if (interruption == Result::CANCELLED) {
    set(interruption, "the job was cancelled");
  } else if (exit_ && exit_->out_of_memory()) {
    set(Result::OUT_OF_MEMORY, "the job used all of its VM's memory");
  } else if (exit_) {
    set(exit_->signal() ? Result::SIGNALED : Result::EXITED);
  } else if (refusal_) {
    set(Result::REJECTED, *refusal_);
  } else {
    set(Result::LOST, breakdown_ ? breakdown_->what() : "the agent did not report an exit");
  }
}

}  // namespace bulkhead
