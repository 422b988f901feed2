// Many jobs at once, each in a fresh VM, on a stack with its default settings.
#include <cstdio>
#include <random>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/async/task_set.h"
#include "bench/job_samples.h"
#include "bench/scoreboard.h"

namespace bulkhead {
namespace {

// Long enough that the slots which were ready beforehand count for little.
double BestRate(const std::string& name, const std::function<Task<>()>& run) {
  double best = 0;
  std::string line = Format("  {:<10}", name);
  for (const int clients : {1, 2, 4, 8, 16}) {
    RunsPerSecond(clients, 2s, run);
    const double rate = RunsPerSecond(clients, 8s, run);
    line += Format("{:8.1f}", rate);
    best = std::max(best, rate);
  }
  std::puts(line.c_str());
  return best;
}

double BestRateOfRunsc(const JobSpec& job) {
  std::puts(Format("Sustained jobs a second, with 1, 2, 4, 8 and 16 clients; {}", RunscVersion())
                .c_str());
  return BestRate("runsc do", [&] { return Discard(TimeCommand(UnderGvisor(job))); });
}

// At random times, whether or not earlier ones have ended.
Task<> Arrive(int count, double per_second, const std::function<Task<>()>& run) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same arrivals each time.
  std::exponential_distribution<> gap(per_second);
  const auto run_after = [&](Duration delay) -> Task<> {
    co_await Sleep(delay);
    co_await run();
  };
  std::vector<Task<>> all;
  for (double seconds = 0; count-- > 0; seconds += gap(random))
    all.push_back(run_after(std::chrono::round<Duration>(seconds * 1s)));
  co_await All(std::move(all));
}

}  // namespace

double RunsPerSecond(int clients, Duration span, const std::function<Task<>()>& run) {
  int count = 0;
  const Stopwatch stopwatch;
  const auto client = [&]() -> Task<> {
    for (; stopwatch.Elapsed() < span; ++count) co_await run();
  };
  std::vector<Task<>> all;
  std::generate_n(std::back_inserter(all), clients, std::ref(client));
  Loop::Run(All(std::move(all)));
  return count / Seconds(stopwatch.Elapsed());
}

bool BenchGvisorThroughput() {
  const JobSpec job = Python(kOnePlusOne);
  const double plain = BestRateOfRunsc(job);
  RunningStack stack(On("gvisor", {.arguments = {}, .pools_grow = true}));
  JobSamples busy;
  const double rate = BestRate("On gVisor", [&] { return busy.Measure(stack, job, "2\n"); });
  return Score("Jobs a second on gVisor / runsc do", rate / plain, AtLeast(1.5));
}

bool BenchThroughput() {
  const JobSpec job = Python(kOnePlusOne);
  const double gvisor = BestRateOfRunsc(job);
  RunningStack stack({.arguments = {}, .pools_grow = true});
  JobSamples busy;
  const double rate = BestRate("Bulkhead", [&] { return busy.Measure(stack, job, "2\n"); });

  const bool fast = Score("Jobs a second / runsc do", rate / gvisor, AtLeast(1.25));

  constexpr int kArrivals = 600;
  stack.AwaitFullPool();
  JobSamples jobs;
  Loop::Run(Arrive(kArrivals, rate / 4, [&] { return jobs.Measure(stack, job, "2\n"); }));
  std::puts(Format("A quarter of that rate: {} jobs at random times, {:.1f} a second, {} misses",
                   kArrivals, rate / 4, jobs.misses())
                .c_str());
  jobs.Print();
  const double spread = jobs.total().Percentile(99) / jobs.total().Median();
  return Score("p99 at a quarter load / its median", spread, AtMost(2.5)) && fast;
}

}  // namespace bulkhead
