// Grading on each backend, beside a judge that runs the compiler and each case under bubblewrap.
#include <cstdio>

#include "base/async/loop.h"
#include "base/text/text.h"
#include "bench/job_samples.h"
#include "bench/scoreboard.h"
#include "model/languages.h"
#include "model/program.h"

namespace bulkhead {
namespace {

JobSpec Sorter(const std::string& language, int cases) {
  JobSpec spec;
  spec.set_language(language);
  spec.set_code(language == "python" ? "print(*sorted(map(int, input().split())))" : R"(
      #include <algorithm>
      #include <iostream>
      #include <vector>
      int main() {
        std::vector<int> all;
        for (int n; std::cin >> n;) all.push_back(n);
        std::sort(all.begin(), all.end());
        for (int n : all) std::cout << n << ' ';
      })");
  spec.set_compile_timeout_ms(300'000);
  for (int i = 0; i < cases; ++i) {
    Case& each = *spec.add_cases();
    each.set_stdin(Format("{} 100 -1", i));
    each.set_expected_stdout(Format("-1 {} 100", i));
  }
  return spec;
}

Task<> Grade(RunningStack& stack, const JobSpec& spec) {
  const auto reply = co_await stack.Request("POST", "/v1/jobs?wait=1800", ToJson(spec));
  if (FromJson<Job>(reply.body).result().verdict() != CaseResult::ACCEPTED)
    Fail(Code::kInternal, "not accepted: {}", reply.body);
}

Task<> GradeUnderBubblewrap(const JobSpec& spec) {
  const Config::Language& language = GetLanguage(Config::default_instance(), spec.language());
  const TemporaryFolder folder;
  WriteFile(folder / language.filename(), spec.code());
  const auto run = [&](const auto& words, std::string input) {
    Command command{.argv = {"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc",
                             "--dev", "/dev", "--bind", folder.path(), "/tmp", "--chdir", "/tmp"},
                    .environment = {{"PATH", "/usr/bin"}, {"LANG", "C.UTF-8"}}};
    std::ranges::copy(Expand(words, {language.filename()}), std::back_inserter(command.argv));
    return Capture(command, std::move(input));
  };
  if (!language.compile().empty()) co_await run(language.compile(), "");
  for (const Case& each : spec.cases()) {
    const ProcessOutput output = co_await run(language.run(), each.stdin());
    if (Trim(output.out) != each.expected_stdout())
      Fail(Code::kInternal, "not accepted: {}", output.err);
  }
}

// Returns how many times as long twenty cases of C++ take as one.
double MeasureJudge(std::string_view name, const std::function<Task<>(const JobSpec&)>& grade) {
  const JobSpec one = Sorter("cpp", 1);
  const JobSpec twenty = Sorter("cpp", 20);
  const JobSpec python = Sorter("python", 20);
  const auto time = [&](const JobSpec& spec) {
    const Stopwatch stopwatch;
    Loop::Run(grade(spec));
    return Milliseconds(stopwatch.Elapsed());
  };
  time(one);
  Samples ones, twenties;
  for (int round = 0; round < 5; ++round) {
    ones.Add(time(one));
    twenties.Add(time(twenty));
  }
  const auto rate = [&](const JobSpec& spec) {
    return RunsPerSecond(4, 15s, [&] { return grade(spec); });
  };
  std::puts(Format("  {:<12}{:12.0f}{:12.0f}{:12.2f}{:12.2f}{:12.2f}", name, ones.Median(),
                   twenties.Median(), rate(twenty), rate(python), rate(Sorter("python", 1)))
                .c_str());
  return twenties.Median() / ones.Median();
}

}  // namespace

bool BenchGrading() {
  std::puts("Grading: ms for a C++ program (medians of 5), and programs a second with 4 clients");
  std::puts(Format("  {:<12}{:>12}{:>12}{:>12}{:>12}{:>12}", "Cases", "ms: 1", "20", "C++: 20",
                   "Python: 20", "1")
                .c_str());
  MeasureJudge("bubblewrap", GradeUnderBubblewrap);
  double worst = 0;
  for (const char* vmm : {"gvisor", "microvm"}) {
    RunningStack stack(On(vmm, {.arguments = {}, .pools_grow = true}));
    worst = std::max(worst, MeasureJudge(vmm, std::bind_front(Grade, std::ref(stack))));
  }
  return Score("C++: 20 cases / 1", worst, AtMost(2));
}

}  // namespace bulkhead
