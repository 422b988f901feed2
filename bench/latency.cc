// One job at a time on an idle machine, alternating with the same code outside a VM.
#include <cstdio>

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

constexpr std::array kBackends = {"gvisor", "microvm"};

// The ratio for each of kBackends. Only one runs at a time.
std::array<double, 2> HitsOnEachBackend(const JobSpec& job, int rounds) {
  std::array<double, 2> ratios{};
  std::ranges::transform(kBackends, ratios.begin(), [&](const char* vmm) {
    RunningStack stack(On(vmm, {.arguments = {"--pool", "2"}}));
    Prime(stack, job);
    const WorkerStatus worker = stack.Pool().workers(0);
    std::puts(Format("Pool hit: {} jobs of {}, on {} with {}", rounds, job.language(), worker.vmm(),
                     worker.accelerator())
                  .c_str());
    return Show(Alternate(stack, job, OnHost(job), rounds), "The same on the host");
  });
  return ratios;
}

// Against bubblewrap.
struct ScriptRatios {
  double slowest_script;
  double builtins;
  double pipeline;
};

ScriptRatios ScriptsOn(const char* vmm) {
  RunningStack stack(On(vmm, {.arguments = {"--pool", "2"}}));
  Prime(stack, Python(kOnePlusOne));
  std::puts(Format("Ordinary scripts, pool hits on {}: medians of 15 rounds", vmm).c_str());
  const auto compare = [&](const std::string& name, const JobSpec& job) {
    const Duel duel = Alternate(stack, job, UnderBubblewrap(job), 15);
    std::puts(Format("  {:<16}{:7.1f} ms   bubblewrap {:6.1f} ms   ratio {:5.2f}", name,
                     duel.jobs.total().Median(), duel.baseline.Median(), Ratio(duel))
                  .c_str());
    return Ratio(duel);
  };
  Samples ratios;
  for (const auto& [name, job] : OrdinaryScripts()) ratios.Add(compare(name, job));
  return {ratios.Percentile(100),
          compare("bash, builtins", Bash("for i in 1 2 3; do echo $((i * i)); done")),
          compare("bash, pipeline", Bash("echo one two three | wc -w"))};
}

}  // namespace

bool BenchPoolHit() {
  const auto [gvisor, microvm] = HitsOnEachBackend(Python(kOnePlusOne), 100);
  bool met = Score("Pool hit, best backend / python3", std::min(gvisor, microvm), AtMost(0.5));
  met &= Score("Pool hit, microVM / python3", microvm, AtMost(1));
  return Score("Pool hit, gVisor / a microVM", gvisor / microvm, AtMost(1)) && met;
}

bool BenchNode() {
  JobSpec job;
  job.set_language("javascript");
  job.set_code("console.log(1 + 1)");
  return Score("Node hit, best backend / node", std::ranges::min(HitsOnEachBackend(job, 15)),
               AtMost(1));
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
  const ScriptRatios gvisor = ScriptsOn("gvisor");
  const ScriptRatios microvm = ScriptsOn("microvm");
  bool met = Score("Slowest script, best backend / bwrap",
                   std::min(gvisor.slowest_script, microvm.slowest_script), AtMost(0.6));
  met &= Score("Slowest script, microVM / bwrap", microvm.slowest_script, AtMost(3));
  met &= Score("bash builtins, microVM / bwrap", microvm.builtins, AtMost(3));
  met &= Score("bash pipeline, best backend / bwrap", std::min(gvisor.pipeline, microvm.pipeline),
               AtMost(2));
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

}  // namespace bulkhead
