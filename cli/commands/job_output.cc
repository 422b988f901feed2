#include "cli/commands/job_output.h"

#include <cstring>

#include "base/error.h"
#include "base/io/relative_path.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "cli/commands/egress_options.h"
#include "cli/commands/volume_options.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {

void ShowEvent(const ServerEvent& event) {
  if (event.type == "restart")
    Complain("the job's worker went away; it is running again from the start");
  if (event.type != "stdout" && event.type != "stderr") return;
  const auto chunk = FromJson<OutputChunk>(event.data, UnknownFields::kKeep);
  (event.type == "stdout" ? Print : PrintToStderr)(chunk.has_base64() ? chunk.base64()
                                                                      : chunk.text());
}

void ShowOutput(const Result& result) {
  Print(result.has_stdout_base64() ? result.stdout_base64() : result.stdout());
  PrintToStderr(result.has_stderr_base64() ? result.stderr_base64() : result.stderr());
}

bool SaveFiles(const Result& result, const Path& folder) {
  bool saved_all = true;
  for (const File& file : result.files()) {
    try {
      WriteFileBelow(folder, file.path(), file.has_text() ? file.text() : file.base64(),
                     file.executable() ? 0777 : 0666);
      Complain("saved " + Quote((folder / file.path()).lexically_normal().native()));
    } catch (const Error& error) {
      Complain(error.what());
      saved_all = false;
    }
  }
  return saved_all;
}

bool HasReport(const Result& result) {
  return result.outcome() == Result::COMPILE_ERROR || result.has_verdict();
}

void ShowReport(const Result& result) {
  if (result.outcome() == Result::COMPILE_ERROR) return PrintToStderr(result.compile().stderr());
  if (result.cases().empty()) return;
  std::vector<std::vector<std::string>> rows = {{"CASE", "VERDICT", "TIME", "MEMORY", "PRINTED"}};
  for (const CaseResult& each : result.cases()) {
    const bool is_wrong = each.verdict() == CaseResult::WRONG_ANSWER;
    const std::string_view said =
        is_wrong ? each.stdout() : Split(Trim(each.stderr()), '\n').back();
    rows.push_back({std::to_string(rows.size()), CaseResult::Verdict_Name(each.verdict()),
                    Format("{:.0f} ms", each.time_ms()),
                    Format("{:.0f} MiB", each.usage().peak_memory_mib()),
                    is_wrong || !said.empty() ? Quote(said) : ""});
  }
  Print(Table(rows));
}

std::string Standing(const Job& job) {
  const Result& result = job.result();
  if (job.state() != Job::FINISHED) return Job::State_Name(job.state());
  if (result.outcome() != Result::EXITED) return Result::Outcome_Name(result.outcome());
  return result.has_verdict() ? CaseResult::Verdict_Name(result.verdict())
                              : Format("EXITED {}", result.exit_code());
}

int ExitCodeFor(const Result& result) {
  switch (result.outcome()) {
    case Result::EXITED:
    case Result::SIGNALED:
    case Result::OUT_OF_MEMORY:
    case Result::COMPILE_ERROR:
      return result.exit_code();
    case Result::TIMED_OUT:
      return kTimedOutCode;
    case Result::CANCELLED:
      return 130;
    default:
      return kCouldNotRun;
  }
}

void ExplainOutcome(const Result& result) {
  ExplainDenials(result.egress());
  ExplainSaves(result.volume_saves());
  if (result.missed_network())
    Complain("the job has no network; to let it reach a host, add --allow HOST");
  if (result.truncated())
    Complain("output or files went over their limit, and were cut; see --max-output");
  if (result.outcome() == Result::SIGNALED) {
    Complain(
        Format("the job ended with signal {} ({})", result.signal(), strsignal(result.signal())));
  } else if (result.outcome() != Result::EXITED) {
    Complain(Format("{}: {}", Result::Outcome_Name(result.outcome()), result.error()));
  }
}

}  // namespace bulkhead
