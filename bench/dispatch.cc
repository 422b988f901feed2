// One real dispatcher, NATS and Redis, with a backlog of jobs and workers that run no VM.
#include <cstdio>
#include <list>

#include "base/async/loop.h"
#include "base/async/task_set.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/control_plane.h"
#include "bench/instant_worker.h"
#include "bench/release.h"
#include "bench/scoreboard.h"

namespace bulkhead {
namespace {

constexpr int kDispatchedJobs = 30'000;

struct Crew {
  int workers;
  bool keeps_records;
};

Task<> FillQueue(Store& store, const Config& config, const Tenant& tenant) {
  co_await store.jobs.AddTenant(tenant);
  JobSpec spec;
  spec.set_language("python");
  spec.set_code("print(1+1)");
  spec.set_template_("base");
  const CheckedSpec checked = CheckSpec(spec, config);
  TaskSet submissions;
  for (int i = 0; i < kDispatchedJobs; ++i) {
    co_await submissions.Join(64);
    submissions.Spawn([&]() -> Task<> {
      co_await store.jobs.Submit(
          {.key = {tenant, JobId(RandomHex(12))}, .at = WallNow(), .may_exist = false}, checked);
    });
  }
  co_await submissions.Join();
}

struct DispatchCost {
  double per_second = 0;
  std::vector<double> microseconds;  // Of CPU for each job: the dispatcher, Redis, NATS, and we.
};

Task<DispatchCost> DispatchAmong(Crew crew, ControlPlane& plane) {
  co_await FillQueue(plane.store(), plane.config(), Tenant("default"));
  std::list<InstantWorker> workers;
  for (int i = 0; i < crew.workers; ++i)
    workers.emplace_back(plane.store(), plane.registry(), i, crew.keeps_records);

  const Process dispatcher = plane.Start("dispatcher");
  co_await plane.AwaitResults(1);
  const std::array pids = {dispatcher.pid(), plane.redis_pid(), plane.nats_pid(), getpid()};
  std::array<Duration, pids.size()> before{};
  std::ranges::transform(pids, before.begin(), CpuTimeOf);
  const auto jobs = static_cast<double>(kDispatchedJobs - plane.results());
  const Stopwatch stopwatch;
  co_await plane.AwaitResults(kDispatchedJobs);

  DispatchCost cost{jobs / Seconds(stopwatch.Elapsed())};
  for (size_t i = 0; i < pids.size(); ++i)
    cost.microseconds.push_back(Seconds(CpuTimeOf(pids[i]) - before[i]) * 1e6 / jobs);
  co_return cost;
}

// Its workers speak another protocol, so this runs its own copy of this benchmark, on the same
// servers. The rates are those of its table's rows.
std::vector<double> RatesOfRelease() {
  const ProcessOutput output =
      Loop::Run(Capture({.argv = {ReleaseFolder() / "build/bench/bulkhead_bench", "dispatch"},
                         .environment = CurrentEnvironment()}));
  std::vector<double> rates;
  std::puts("  The release:");
  for (const std::string_view line : Split(output.out, '\n')) {
    const auto [workers, rest] = Cut(Trim(line), ' ');
    if (!ParseNumber<int>(workers)) continue;
    rates.push_back(std::stod(std::string(rest)));
    std::puts(std::string(line).c_str());
  }
  if (rates.empty()) Fail(Code::kInternal, "the release's benchmark failed: {}", output.err);
  return rates;
}

}  // namespace

bool BenchDispatch() {
  std::puts(Format("Dispatch: {} queued jobs, to their published results; CPU for each, in µs",
                   kDispatchedJobs)
                .c_str());
  std::puts("  workers  jobs/s  dispatcher  Redis   NATS  workers");
  const auto measure = [](Crew crew) {
    ControlPlane plane;
    DispatchCost cost = Loop::Run(WithDeadline(5min, "dispatching", DispatchAmong(crew, plane)));
    const std::vector<double>& cpu = cost.microseconds;
    std::puts(Format("  {:7} {:7.0f} {:11.0f} {:6.0f} {:6.0f} {:8.0f}{}", crew.workers,
                     cost.per_second, cpu[0], cpu[1], cpu[2], cpu[3],
                     crew.keeps_records ? "  storing each start and result" : "")
                  .c_str());
    return cost;
  };
  const std::array costs = {measure({10, false}), measure({100, false}), measure({1000, false}),
                            measure({1000, true})};
  const std::vector<double> released = RatesOfRelease();
  Samples ratios;
  for (size_t row = 0; row < costs.size(); ++row)
    ratios.Add(costs.at(row).per_second / released.at(row));
  const bool flat = Score("Dispatcher's CPU, 1,000 workers / 10",
                          costs[2].microseconds[0] / costs[0].microseconds[0], AtMost(1.25));
  return Score("Placements, worst row / the release", ratios.Percentile(0.1), AtLeast(2)) && flat;
}

}  // namespace bulkhead
