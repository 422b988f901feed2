// One job at a time on an idle machine, alternating with the same code outside a VM.
#include <cstdio>
#include <set>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "bench/job_samples.h"
#include "bench/scoreboard.h"

namespace bulkhead {
namespace {

constexpr const char* kPandasCode = R"(import pandas
frame = pandas.DataFrame({"x": [1, 2, 3], "y": [4, -3, -5]})
print(frame.sum().sum()))";

struct Duel {
  JobSamples jobs;
  Samples baseline;
};

// The job must print what the baseline does.
Duel Alternate(RunningStack& stack, const JobSpec& job, const Command& baseline, int rounds,
               bool hits = true) {
  Duel duel;
  for (int round = 0; round < rounds; ++round) {
    stack.AwaitFullPool();
    Loop::Run(Sleep(100ms));
    const TimedOutput reference = Loop::Run(TimeCommand(baseline));
    duel.baseline.Add(reference.milliseconds);
    Loop::Run(Sleep(100ms));
    Loop::Run(duel.jobs.Measure(stack, job, reference.out, hits));
  }
  return duel;
}

double Ratio(const Duel& duel) { return duel.jobs.total().Median() / duel.baseline.Median(); }

double Show(const Duel& duel, const std::string& baseline) {
  duel.jobs.Print();
  duel.baseline.Print(baseline);
  return Ratio(duel);
}

// The first loads the template. Without an imprint, slots filled after a miss are not rehearsed.
void Prime(RunningStack& stack, const JobSpec& job) {
  for (int i = 0; i < 3; ++i) {
    stack.Run(job);
    stack.AwaitFullPool();
  }
}

}  // namespace

bool BenchPoolHit() {
  RunningStack stack({.arguments = {"--pool", "2"}});
  const JobSpec job = Python(kOnePlusOne);
  Prime(stack, job);
  std::puts(Format("Pool hit: 100 jobs, on {}", stack.Pool().workers(0).accelerator()).c_str());
  const double ratio = Show(Alternate(stack, job, OnHost(job), 100), "python3 -c on the host");
  return Score("Pool hit / python3 on the host", ratio, AtMost(0.5));
}

bool BenchData() {
  RunningStack stack({.arguments = {"--pool", "2"}});
  JobSpec job = Python(kPandasCode);
  job.set_template_("data");
  Prime(stack, job);
  std::puts("Pool hit in data: 20 jobs that import pandas");
  const double ratio = Show(Alternate(stack, job, UnderBubblewrap(job), 20), "bubblewrap");
  return Score("pandas job / bubblewrap", ratio, AtMost(1));
}

bool BenchScripts() {
  RunningStack stack({.arguments = {"--pool", "2"}});
  Prime(stack, Python(kOnePlusOne));
  std::puts("Ordinary scripts, pool hits: medians of 15 rounds");
  const auto compare = [&](const std::string& name, const JobSpec& job) {
    const Duel duel = Alternate(stack, job, UnderBubblewrap(job), 15);
    std::puts(Format("  {:<16}{:7.1f} ms   bubblewrap {:6.1f} ms   ratio {:5.2f}", name,
                     duel.jobs.total().Median(), duel.baseline.Median(), Ratio(duel))
                  .c_str());
    return Ratio(duel);
  };
  Samples ratios;
  for (const Path& script :
       std::set<Path>(std::filesystem::directory_iterator(BENCH_SCRIPTS), {})) {
    if (script.extension() == ".py") ratios.Add(compare(script.stem(), Python(ReadFile(script))));
  }
  const double builtins =
      compare("bash, builtins", Bash("for i in 1 2 3; do echo $((i * i)); done"));
  const double pipeline = compare("bash, pipeline", Bash("echo one two three | wc -w"));
  bool met = Score("Slowest of ten scripts / bubblewrap", ratios.Percentile(100), AtMost(3));
  met &= Score("bash, builtins / bubblewrap", builtins, AtMost(3));
  met &= Score("bash, pipeline / bubblewrap", pipeline, AtMost(3));
  return met;
}

bool BenchPoolMiss() {
  RunningStack stack({.arguments = {"--pool", "0"}});
  const JobSpec job = Python(kOnePlusOne);
  std::puts(Format("Pool miss: 40 jobs; {}", RunscVersion()).c_str());
  const double ratio =
      Show(Alternate(stack, job, UnderGvisor(job), 40, /*hits=*/false), "gVisor (runsc do)");
  return Score("Pool miss / runsc do", ratio, AtMost(1));
}

bool BenchGvisorHit() {
  const StackSetup setup{.arguments = {"--pool", "2"}};
  RunningStack gvisor(On("gvisor", setup));
  RunningStack microvm(On("microvm", setup));
  const JobSpec job = Python(kOnePlusOne);
  std::array<JobSamples, 2> jobs;
  const std::array stacks = {&gvisor, &microvm};
  for (RunningStack* stack : stacks) Prime(*stack, job);
  for (size_t turn = 0; turn < 200; ++turn) {
    for (RunningStack* stack : stacks) stack->AwaitFullPool();
    Loop::Run(Sleep(100ms));
    Loop::Run(jobs.at(turn % 2).Measure(*stacks.at(turn % 2), job, "2\n", /*expect_hit=*/true));
  }
  std::puts("Pool hit on gVisor: 100 jobs, in turns with a microVM's");
  jobs[0].Print();
  jobs[1].total().Print("A microVM with " + microvm.Pool().workers(0).accelerator());
  return Score("Pool hit on gVisor / a microVM",
               jobs[0].total().Median() / jobs[1].total().Median(), AtMost(1));
}

}  // namespace bulkhead
