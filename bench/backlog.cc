// What a long queue costs: a real api, dispatcher, NATS and Redis take jobs that no worker takes,
// and then hand them all to workers that run no VM.
#include <algorithm>
#include <array>
#include <cstdio>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/queue_front.h"
#include "bench/scoreboard.h"

namespace bulkhead {
namespace {

constexpr std::array<int, 2> kBacklogs = {1'000, 10'000};
constexpr int kBacklogRounds = 5;

template <class T>
using PerProcess = std::array<T, QueueFront::kProcesses.size()>;

// In microseconds for each job, with a sample from each round.
struct PhaseCost {
  double AllCpu() const {
    double sum = 0;
    for (const Samples& each : cpu) sum += each.Median();
    return sum;
  }

  Samples time;
  PerProcess<Samples> cpu;
};

struct BacklogCost {
  PhaseCost submit;
  PhaseCost drain;
  PerProcess<Samples> peak_mib;
};

Task<> Meter(const QueueFront& front, Task<> phase, int jobs, PhaseCost& cost) {
  PerProcess<Duration> before{};
  std::ranges::transform(front.pids(), before.begin(), CpuTimeOf);
  const Stopwatch stopwatch;
  co_await phase;
  cost.time.Add(Seconds(stopwatch.Elapsed()) * 1e6 / jobs);
  for (size_t i = 0; i < before.size(); ++i)
    cost.cpu[i].Add(Seconds(CpuTimeOf(front.pids()[i]) - before[i]) * 1e6 / jobs);
}

Task<> MeasureBacklog(QueueFront& front, int jobs, BacklogCost& cost) {
  co_await front.WarmUp();
  co_await Meter(front, front.SubmitOneByOne(jobs, 16), jobs, cost.submit);
  co_await Meter(front, front.Drain(), jobs, cost.drain);
  for (size_t i = 0; i < cost.peak_mib.size(); ++i) cost.peak_mib[i].Add(front.PeakMib(i));
}

// Returns the ratio.
double PrintBacklogRow(const std::string& label, double shorter, double longer) {
  std::puts(
      Format("  {:<32} {:8.1f} {:8.1f} {:6.2f}", label, shorter, longer, longer / shorter).c_str());
  return longer / shorter;
}

// Returns the ratio of all their CPU.
double PrintPhase(std::string_view phase, const PhaseCost& shorter, const PhaseCost& longer) {
  PrintBacklogRow(Format("{}: time, µs a job", phase), shorter.time.Median(), longer.time.Median());
  const double ratio =
      PrintBacklogRow(Format("{}: CPU, µs a job", phase), shorter.AllCpu(), longer.AllCpu());
  for (size_t i = 0; i < QueueFront::kProcesses.size(); ++i) {
    PrintBacklogRow(Format("  {}", QueueFront::kProcesses[i]), shorter.cpu[i].Median(),
                    longer.cpu[i].Median());
  }
  return ratio;
}

}  // namespace

bool BenchBacklog() {
  std::puts(Format("Backlog: jobs are queued over REST, and then drained by stand-in workers, "
                   "which store\neach start and result but run no VM. Medians of {} rounds",
                   kBacklogRounds)
                .c_str());
  std::array<BacklogCost, kBacklogs.size()> costs;
  for (int round = 0; round < kBacklogRounds; ++round) {
    for (size_t i = 0; i < costs.size(); ++i) {
      QueueFront front;
      Loop::Run(WithDeadline(5min, "a backlog", MeasureBacklog(front, kBacklogs[i], costs[i])));
    }
  }

  const auto& [shorter, longer] = costs;
  std::puts(Format("  {:<32} {:8} {:8} {:>6}", "Queued jobs", kBacklogs[0], kBacklogs[1], "ratio")
                .c_str());
  const double submit = PrintPhase("Submit", shorter.submit, longer.submit);
  const double drain = PrintPhase("Drain", shorter.drain, longer.drain);
  PerProcess<double> peaks{};
  for (size_t i = 0; i < peaks.size(); ++i) {
    peaks[i] = PrintBacklogRow(Format("Peak memory, MiB: {}", QueueFront::kProcesses[i]),
                               shorter.peak_mib[i].Median(), longer.peak_mib[i].Median());
  }
  // NATS holds the queue and the records, so its memory is that of the jobs themselves.
  bool met =
      Score("CPU for each job, 10,000 queued / 1,000", std::max(submit, drain), AtMost(1.25));
  met &= Score("Roles' memory, 10,000 queued / 1,000", std::max(peaks[0], peaks[1]), AtMost(1.1));
  return met;
}

}  // namespace bulkhead
