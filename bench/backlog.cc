// What a long queue costs: a real api, dispatcher, NATS and Redis take jobs that no worker takes,
// and then hand them all to workers that run no VM.
#include <algorithm>
#include <array>
#include <cstdio>
#include <list>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/async/task_set.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/control_plane.h"
#include "bench/instant_worker.h"
#include "bench/scoreboard.h"
#include "tests/support/running_stack.h"

namespace bulkhead {
namespace {

constexpr std::array<int, 2> kBacklogs = {1'000, 10'000};
constexpr int kBacklogRounds = 5;
constexpr std::array kBacklogProcesses = {"api", "dispatcher", "NATS", "Redis"};

template <class T>
using PerProcess = std::array<T, kBacklogProcesses.size()>;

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

class BacklogRun {
 public:
  Task<> Measure(int jobs, BacklogCost& cost) {
    co_await Retry([this] { return http_.Fetch({"GET", "/healthz"}); }, 30s);
    // Or else the start would weigh on the shorter queue, and flatter the longer.
    constexpr int kWarmUpJobs = 200;
    co_await Submit(kWarmUpJobs);
    co_await Drain();

    co_await Meter(Submit(jobs), jobs, cost.submit);
    if (plane_.results() != kWarmUpJobs) Fail(Code::kInternal, "jobs finished without a worker");
    co_await Meter(Drain(), jobs, cost.drain);
    for (size_t i = 0; i < pids_.size(); ++i)
      cost.peak_mib[i].Add(std::stod(ProcessStatus(pids_[i], "VmHWM")) / 1024);
  }

 private:
  Task<> Meter(Task<> phase, int jobs, PhaseCost& cost) {
    PerProcess<Duration> before{};
    std::ranges::transform(pids_, before.begin(), CpuTimeOf);
    const Stopwatch stopwatch;
    co_await phase;
    cost.time.Add(Seconds(stopwatch.Elapsed()) * 1e6 / jobs);
    for (size_t i = 0; i < pids_.size(); ++i)
      cost.cpu[i].Add(Seconds(CpuTimeOf(pids_[i]) - before[i]) * 1e6 / jobs);
  }

  Task<> Submit(int jobs) {
    constexpr size_t kClients = 16;
    RequestHead head{.method = "POST", .target = "/v1/jobs"};
    head.headers.Add("Authorization", "Bearer " + key_);
    const std::string spec = ToJson(Python("print(1+1)"));
    const size_t total = submitted_ + jobs;
    const auto client = [&]() -> Task<> {
      while (submitted_ < total) {
        ++submitted_;
        const HttpClient::Reply reply = co_await http_.Fetch(head, spec);
        if (reply.head.status != 202)
          Fail(Code::kInternal, "HTTP {}: {}", reply.head.status, reply.body);
      }
    };
    std::vector<Task<>> clients;
    std::generate_n(std::back_inserter(clients), kClients, std::ref(client));
    co_await All(std::move(clients));
  }

  Task<> Drain() {
    constexpr int kWorkers = 10;
    std::list<InstantWorker> workers;
    for (int i = 0; i < kWorkers; ++i)
      workers.emplace_back(plane_.store(), plane_.registry(), i, /*keeps_records=*/true);
    co_await plane_.AwaitResults(submitted_);
    for (InstantWorker& worker : workers) co_await worker.Leave();
  }

  ControlPlane plane_;
  const Endpoint address_{"127.0.0.1", FreePort()};
  const std::string key_ = RandomHex(16);
  const Process api_ =
      plane_.Start("api", {{"api.listen", address_.ToString()}, {"api.admin_key", key_}});
  const Process dispatcher_ = plane_.Start("dispatcher");
  const PerProcess<pid_t> pids_ = {api_.pid(), dispatcher_.pid(), plane_.nats_pid(),
                                   plane_.redis_pid()};
  HttpClient http_{address_};
  size_t submitted_ = 0;
};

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
  for (size_t i = 0; i < kBacklogProcesses.size(); ++i) {
    PrintBacklogRow(Format("  {}", kBacklogProcesses[i]), shorter.cpu[i].Median(),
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
      BacklogRun run;
      Loop::Run(WithDeadline(5min, "a backlog", run.Measure(kBacklogs[i], costs[i])));
    }
  }

  const auto& [shorter, longer] = costs;
  std::puts(Format("  {:<32} {:8} {:8} {:>6}", "Queued jobs", kBacklogs[0], kBacklogs[1], "ratio")
                .c_str());
  const double submit = PrintPhase("Submit", shorter.submit, longer.submit);
  const double drain = PrintPhase("Drain", shorter.drain, longer.drain);
  PerProcess<double> peaks{};
  for (size_t i = 0; i < peaks.size(); ++i) {
    peaks[i] = PrintBacklogRow(Format("Peak memory, MiB: {}", kBacklogProcesses[i]),
                               shorter.peak_mib[i].Median(), longer.peak_mib[i].Median());
  }
  // NATS holds the queue and the records, so its memory is that of the jobs themselves.
  bool met =
      Score("CPU for each job, 10,000 queued / 1,000", std::max(submit, drain), AtMost(1.25));
  met &= Score("Roles' memory, 10,000 queued / 1,000", std::max(peaks[0], peaks[1]), AtMost(1.1));
  return met;
}

}  // namespace bulkhead
