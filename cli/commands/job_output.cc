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

int ExitCodeFor(const Result& result) {
  switch (result.outcome()) {
    case Result::EXITED:
    case Result::SIGNALED:
    case Result::OUT_OF_MEMORY:
      return result.exit_code();
    case Result::TIMED_OUT:
      return 124;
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
