// What a batch costs the api and the dispatcher, with workers that run no VM.
#include <cstdio>

#include "base/async/loop.h"
#include "bench/benchmarks.h"
#include "bench/queue_front.h"
#include "bench/scoreboard.h"

namespace bulkhead {
namespace {

double SecondsOneByOne(size_t clients) {
  QueueFront front;
  Loop::Run(front.WarmUp());
  const Stopwatch stopwatch;
  Loop::Run(front.SubmitOneByOne(10'000, clients));
  const double seconds = Seconds(stopwatch.Elapsed());
  std::puts(
      Format("  10000 one by one, by {} at once: accepted in {:.2f} s", clients, seconds).c_str());
  return seconds;
}

struct BatchCost {
  Duration to_accept{};
  double api_mib = 0;
  double dispatcher_mib = 0;
};

BatchCost MeasureBatch(int jobs) {
  QueueFront front;
  BatchCost cost;
  Loop::Run(front.WarmUp());
  const std::string id = Loop::Run(front.SubmitBatch(jobs, cost.to_accept));
  const Stopwatch stopwatch;
  Loop::Run(front.Drain());
  const double to_drain = Seconds(stopwatch.Elapsed());
  if (std::cmp_not_equal(Loop::Run(front.CountResults(id)), jobs))
    Fail(Code::kInternal, "results are missing");
  cost.api_mib = front.PeakMib(0);
  cost.dispatcher_mib = front.PeakMib(1);
  std::puts(
      Format("  A batch of {}: accepted in {:.2f} s, drained in {:.1f}, read in {:.1f}. Peak MiB: "
             "api {:.1f}, dispatcher {:.1f}, NATS {:.0f}, Redis {:.0f}",
             jobs, Seconds(cost.to_accept), to_drain, Seconds(stopwatch.Elapsed()) - to_drain,
             cost.api_mib, cost.dispatcher_mib, front.PeakMib(2), front.PeakMib(3))
          .c_str());
  return cost;
}

}  // namespace

bool BenchBatches() {
  std::puts("Batches: each line has servers and roles of its own");
  const double one_by_one = SecondsOneByOne(1);
  SecondsOneByOne(16);
  const BatchCost small = MeasureBatch(10'000);
  const BatchCost large = MeasureBatch(100'000);
  const bool fast = Score("Accepting 10,000: one by one / a batch",
                          one_by_one / Seconds(small.to_accept), AtLeast(10));
  const double growth =
      std::max(large.api_mib / small.api_mib, large.dispatcher_mib / small.dispatcher_mib);
  return Score("Roles' memory, a batch of 100,000 / 10,000", growth, AtMost(1.1)) && fast;
}

}  // namespace bulkhead
