#include "worker/programs/grading.h"

#include "base/bytes.h"
#include "model/comparison.h"
#include "worker/programs/excerpt.h"

namespace bulkhead {
namespace {

// Of each stream.
constexpr size_t kShownOfCase = 64_KiB;
constexpr size_t kShownOfAllCases = 512_KiB;

class CaseRun {
 public:
  CaseRun(const JobSpec& spec, const Case& test)
      : test_(test),
        // The right answer is never too long.
        max_output_bytes_(
            std::max<uint64_t>(spec.max_output_bytes(), 2 * test.expected_stdout().size())),
        matcher_(test.expected_stdout(), spec.compare()) {}

  Invocation Adapt(Invocation program) {
    program.tidy = true;
    program.max_output_bytes = max_output_bytes_;
    if (test_.timeout_ms() > 0) program.timeout_ms = test_.timeout_ms();
    if (test_.memory_limit_mib() > 0) program.memory_limit_mib = test_.memory_limit_mib();
    if (!test_.stdin().empty()) program.input = SourceOf(test_.stdin());
    program.output = [this](const guest::Event& event) -> Task<> {
      if (out_.size() <= max_output_bytes_) matcher_.Add(event.stdout());
      out_.Add(event.stdout());
      err_.Add(event.stderr());
      co_return;
    };
    return program;
  }

  CaseResult Judge(const Result& ran, const std::string& out_of_memory, size_t shown) {
    CaseResult result;
    result.set_verdict(VerdictOn(ran, out_of_memory));
    result.set_exit_code(ran.exit_code());
    result.set_signal(ran.signal());
    result.set_time_ms(ran.timings().run_ms());
    *result.mutable_usage() = ran.usage();
    const bool out_is_cut = out_.CutTo(*result.mutable_stdout(), shown);
    const bool err_is_cut = err_.CutTo(*result.mutable_stderr(), shown);
    result.set_truncated(out_is_cut || err_is_cut);
    return result;
  }

 private:
  CaseResult::Verdict VerdictOn(const Result& ran, const std::string& out_of_memory) {
    if (ran.outcome() == Result::TIMED_OUT) return CaseResult::TIME_LIMIT;
    if (ran.outcome() == Result::OUT_OF_MEMORY) return CaseResult::MEMORY_LIMIT;
    if (ran.outcome() != Result::EXITED || ran.exit_code() != 0) {
      const bool was_refused_memory =
          !out_of_memory.empty() && err_.bytes().find(out_of_memory) != std::string::npos;
      return was_refused_memory ? CaseResult::MEMORY_LIMIT : CaseResult::RUNTIME_ERROR;
    }
    return out_.size() <= max_output_bytes_ && matcher_.Finish() ? CaseResult::ACCEPTED
                                                                 : CaseResult::WRONG_ANSWER;
  }

  const Case& test_;
  const uint64_t max_output_bytes_;
  OutputMatcher matcher_;
  Excerpt out_{kShownOfCase};
  Excerpt err_{kShownOfCase};
};

// Whether the machine has gone, or is to run no more.
bool IsEndOfJob(const Result& ran) {
  return ran.outcome() == Result::CANCELLED || ran.exit_code() < 0;
}

void AddTo(Result& result, const Result& ran, CaseResult::Verdict verdict) {
  ProgramUsage& usage = *result.mutable_usage();
  usage.set_cpu_ms(usage.cpu_ms() + ran.usage().cpu_ms());
  usage.set_peak_memory_mib(std::max(usage.peak_memory_mib(), ran.usage().peak_memory_mib()));
  result.set_missed_network(result.missed_network() || ran.missed_network());
  if (verdict == CaseResult::ACCEPTED) {
    result.set_accepted_cases(result.accepted_cases() + 1);
  } else if (result.verdict() == CaseResult::ACCEPTED) {
    result.set_verdict(verdict);
    result.set_exit_code(1);
  }
}

}  // namespace

Task<Result> GradeCases(const JobSpec& spec, Invocation program, std::string out_of_memory,
                        RunStep run) {
  const size_t share = std::clamp<size_t>(kShownOfAllCases / spec.cases_size(), 64, kShownOfCase);
  Result result;
  result.set_outcome(Result::EXITED);
  result.set_verdict(CaseResult::ACCEPTED);
  for (const Case& test : spec.cases()) {
    CaseRun attempt(spec, test);
    const Result ran = co_await run(attempt.Adapt(program));
    const CaseResult& judged = *result.add_cases() = attempt.Judge(ran, out_of_memory, share);
    AddTo(result, ran, judged.verdict());
    if (judged.verdict() == CaseResult::ACCEPTED) continue;
    if (IsEndOfJob(ran)) {
      result.set_outcome(ran.outcome());
      result.set_error(ran.error());
      result.set_exit_code(ran.exit_code());
    }
    if (IsEndOfJob(ran) || spec.stop_at_first_failure()) break;
  }
  co_return result;
}

void FailCasesAsUncompiled(const JobSpec& spec, Result& result) {
  for (int i = 0; i < spec.cases_size(); ++i) {
    CaseResult& unrun = *result.add_cases();
    unrun.set_verdict(CaseResult::COMPILE_ERROR);
    unrun.set_exit_code(-1);
    result.set_verdict(CaseResult::COMPILE_ERROR);
  }
}

}  // namespace bulkhead
