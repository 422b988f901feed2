#include "cli/commands/batch.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "cli/terminal/terminal.h"
#include "model/job_spec.h"

namespace bulkhead {
namespace {

// Finds what any server would refuse. Its templates and limits are the server's to judge.
JobSpec ParseLine(std::string_view line, std::map<JobId, std::string>& digests) {
  auto spec = FromJson<JobSpec>(line);
  Config::Jobs no_limits;
  no_limits.set_max_timeout_ms(UINT32_MAX);
  const std::string digest = CheckSpec(spec, no_limits).digest;
  if (const auto id = ChosenId(spec); id && digests.emplace(*id, digest).first->second != digest) {
    Fail(Code::kConflict, "an earlier line has the same id or idempotency key, and another spec");
  }
  return spec;
}

Task<Job> SubmitWhenThereIsRoom(ApiClient& api, JobSpec spec, bool& said_so) {
  if (!ChosenId(spec)) spec.set_id(RandomHex(12));
  for (;; co_await Sleep(1s)) {
    try {
      co_return co_await api.Submit(spec);
    } catch (const Error& error) {
      if (error.code() != Code::kExhausted) throw;
      if (!std::exchange(said_so, true)) Remark("waiting for room in the queue");
    }
  }
}

}  // namespace

std::vector<BatchLine> ParseBatch(std::string_view text, std::string_view file_name) {
  constexpr size_t kMostProblemsShown = 20;
  // JSON holds no raw line end within a value, so every kind can be made one.
  const std::string unix_text = ReplaceAll(AsUnixText(text), "\r", "\n");
  std::vector<BatchLine> lines;
  std::vector<std::string> problems;
  std::map<JobId, std::string> digests;
  size_t number = 0;
  for (const std::string_view line : Split(unix_text, '\n')) {
    ++number;
    if (Trim(line).empty()) continue;
    try {
      lines.push_back({number, ParseLine(line, digests)});
    } catch (const Error& error) {
      // The parser counts within what it was given, which is always its line 1.
      problems.push_back(
          Format("{}, line {}: {}", file_name, number, ReplaceAll(error.what(), "line 1, ", "")));
    }
  }
  if (const size_t bad = problems.size()) {
    problems.resize(std::min(bad, kMostProblemsShown));
    Fail(Code::kInvalidArgument, "{}\nNothing was submitted: {} of {} jobs cannot be run.",
         Join(problems, "\n"), bad, bad + lines.size());
  }
  if (lines.empty()) Fail(Code::kInvalidArgument, "{} holds no job", file_name);
  return lines;
}

Task<bool> SubmitBatch(ApiClient& api, std::vector<BatchLine> lines, std::string file_name,
                       BatchOutput output) {
  std::vector<std::optional<Job>> jobs(lines.size());
  std::vector<bool> settled(lines.size());
  size_t next = 0;
  size_t printed = 0;
  bool server_is_gone = false;
  bool said_full = false;
  ProgressBar submitted("Submitted", lines.size());
  const auto submit_some = [&]() -> Task<> {
    while (next < lines.size() && !server_is_gone) {
      const size_t i = next++;
      if (const auto error = co_await Failure(
              StoreResult(SubmitWhenThereIsRoom(api, lines[i].spec, said_full), jobs[i]))) {
        Complain(Format("{}, line {}: {}", file_name, lines[i].number, error->what()));
        server_is_gone |= error->transient() || error->code() == Code::kUnauthenticated;
      }
      settled[i] = true;
      submitted.Advance();
      for (; !output.wait && printed < lines.size() && settled[printed]; ++printed) {
        if (const auto& job = jobs[printed]) Print((output.json ? ToJson(*job) : job->id()) + '\n');
      }
    }
  };
  constexpr size_t kConnections = 8;
  std::vector<Task<>> submitters;
  std::generate_n(std::back_inserter(submitters), kConnections, std::ref(submit_some));
  co_await All(std::move(submitters));
  if (next < lines.size())
    Complain(Format("nothing from line {} on was submitted", lines[next].number));

  const size_t failed = std::erase_if(jobs, std::logical_not());
  WaitNotice first("the first job to finish");
  ProgressBar finished("Finished ", jobs.size());
  for (size_t i = 0; output.wait && i < jobs.size(); ++i) {
    const Job job = co_await api.AwaitResult(jobs[i]->id());
    first.Withdraw();
    Print(ToJson(job) + '\n');
    finished.Advance();
  }
  co_return failed == 0;
}

}  // namespace bulkhead
