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

// Pool hits on each backend, in turns with a command on the host.
class Backends {
 public:
  struct Times {
    double RatioOf(const JobSamples& jobs) const { return jobs.total().Median() / host.Median(); }
    double fastest_ratio() const { return std::min(RatioOf(gvisor), RatioOf(microvm)); }

    JobSamples gvisor;
    JobSamples microvm;
    Samples host;
  };

  // The jobs must print what the baseline does.
  Times Alternate(const JobSpec& job, const Command& baseline, int rounds) {
    const auto settle = [&] {
      for (RunningStack* stack : {&gvisor_, &microvm_}) stack->AwaitFullPool();
      Loop::Run(Sleep(100ms));
    };
    if (std::exchange(language_, job.language()) != job.language()) {
      for (RunningStack* stack : {&gvisor_, &microvm_}) Prime(*stack, job);
    }
    Times times;
    for (int round = 0; round < rounds; ++round) {
      settle();
      const TimedOutput reference = Loop::Run(TimeCommand(baseline));
      times.host.Add(reference.milliseconds);
      for (auto [stack, jobs] : {std::pair{&gvisor_, &times.gvisor}, {&microvm_, &times.microvm}}) {
        settle();
        Loop::Run(jobs->Measure(*stack, job, reference.out, /*expect_hit=*/true));
      }
    }
    return times;
  }

  void Print(const Times& times, const std::string& baseline) {
    std::puts(" On gVisor");
    times.gvisor.Print();
    std::puts(Format(" On a microVM, with {}", microvm_.Pool().workers(0).accelerator()).c_str());
    times.microvm.Print();
    times.host.Print(baseline);
  }

 private:
  RunningStack gvisor_{On("gvisor", {.arguments = {"--pool", "2"}})};
  RunningStack microvm_{On("microvm", {.arguments = {"--pool", "2"}})};
  std::string language_;
};

}  // namespace

bool BenchPoolHit() {
  Backends backends;
  const JobSpec job = Python(kOnePlusOne);
  std::puts("Pool hit: 100 jobs");
  const Backends::Times times = backends.Alternate(job, OnHost(job), 100);
  backends.Print(times, "python3 -c on the host");
  bool met = Score("Pool hit, fastest backend / python3", times.fastest_ratio(), AtMost(0.5));
  met &= Score("Pool hit, microVM / python3", times.RatioOf(times.microvm), AtMost(1));
  return Score("Pool hit, gVisor / a microVM",
               times.RatioOf(times.gvisor) / times.RatioOf(times.microvm), AtMost(1)) &&
         met;
}

bool BenchNode() {
  Backends backends;
  JobSpec job;
  job.set_language("javascript");
  job.set_code("console.log(1 + 1)");
  std::puts("Pool hit with Node: 15 jobs");
  const Backends::Times times = backends.Alternate(job, OnHost(job), 15);
  backends.Print(times, "node -e on the host");
  return Score("Node hit, fastest backend / node", times.fastest_ratio(), AtMost(1));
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
  Backends backends;
  std::puts("Ordinary scripts, pool hits: medians of 15 rounds, in ms and against bubblewrap");
  std::puts("                  bubblewrap         gVisor        microVM");
  const auto compare = [&](const std::string& name, const JobSpec& job) {
    const Backends::Times times = backends.Alternate(job, UnderBubblewrap(job), 15);
    std::puts(Format("  {:<16}{:10.1f}{:9.1f} {:5.2f}{:9.1f} {:5.2f}", name, times.host.Median(),
                     times.gvisor.total().Median(), times.RatioOf(times.gvisor),
                     times.microvm.total().Median(), times.RatioOf(times.microvm))
                  .c_str());
    return times;
  };
  Samples on_gvisor;
  Samples on_microvm;
  for (const auto& [name, job] : OrdinaryScripts()) {
    const Backends::Times times = compare(name, job);
    on_gvisor.Add(times.RatioOf(times.gvisor));
    on_microvm.Add(times.RatioOf(times.microvm));
  }
  const auto builtins = compare("bash, builtins", Bash("for i in 1 2 3; do echo $((i * i)); done"));
  const auto pipeline = compare("bash, pipeline", Bash("echo one two three | wc -w"));
  bool met = Score("Slowest script, fastest backend / bubblewrap",
                   std::min(on_gvisor.Percentile(100), on_microvm.Percentile(100)), AtMost(0.6));
  met &= Score("Slowest script, microVM / bubblewrap", on_microvm.Percentile(100), AtMost(3));
  met &=
      Score("bash builtins, microVM / bubblewrap", builtins.RatioOf(builtins.microvm), AtMost(3));
  met &= Score("bash pipeline, fastest backend / bubblewrap", pipeline.fastest_ratio(), AtMost(2));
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
