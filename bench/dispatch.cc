// One real dispatcher, NATS and Redis, with a backlog of jobs and workers that run no VM.
#include <cstdio>

#include "base/async/loop.h"
#include "base/async/task_set.h"
#include "base/config.h"
#include "base/crypto.h"
#include "base/text.h"
#include "bench/benchmarks.h"
#include "store/store.h"
#include "tests/support/local_servers.h"
#include "warmpool/registry.h"
#include "warmpool/worker_client.h"

namespace bulkhead {
namespace {

constexpr int kDispatchedJobs = 30'000;

struct Crew {
  int workers;
  bool keeps_records;  // Stores each job's start and result first, as a real worker does.
};

// Answers each job at once, and announces its room after each.
class InstantWorker {
 public:
  InstantWorker(Store& store, Registry& registry, int number, bool keeps_records)
      : store_(store), registry_(registry), keeps_records_(keeps_records) {
    id_.set_name(Format("worker-{}", number));
    id_.set_instance(RandomHex(8));
    offer_.status.set_name(id_.name());
    offer_.status.set_free(64);
    offer_.status.add_templates()->set_name("base");
    offer_.status.mutable_templates(0)->set_ready(16);
    tasks_.Spawn(Run());
  }

 private:
  Task<> Run() {
    const auto requests = store_.nats.Subscribe(
        WorkerSubject(id_, "start"),
        [this](NatsMessage request) { tasks_.Spawn(Answer(std::move(request))); });
    for (;;) {
      offer_.seen_claims = std::exchange(seen_claims_, {});
      co_await registry_.Announce(id_, offer_);
      if (!offer_.seen_claims.empty()) store_.nats.Publish({.subject = Registry::kRoomSubject});
      if (seen_claims_.empty()) co_await Within(1s, changed_);
    }
  }

  Task<> Answer(NatsMessage message) {
    const auto request = FromBinary<StartRequest>(message.data);
    AttemptStatus status;
    *status.mutable_finished() = co_await Finish(request);
    store_.nats.Publish({.subject = message.reply_to, .data = status.SerializeAsString()});
    seen_claims_.push_back(request.claim());
    changed_.Notify();
  }

  Task<JobRecord> Finish(const StartRequest& request) {
    const auto begin = [this](JobRecord& record) {
      return BeginAttempt(record, 1, id_, WallNow());
    };
    StoredJob job{request.record(), request.revision()};
    Result result;
    result.set_outcome(Result::EXITED);
    if (!keeps_records_) {
      begin(job.value);
      FinishJob(job.value, result, WallNow());
      co_return job.value;
    }
    const JobKey key{Tenant(request.tenant()), JobId(job->job().id())};
    job = co_await store_.jobs.Update(key, job, begin);
    co_return (co_await store_.jobs.Finish(key, job, result)).value;
  }

  Store& store_;
  Registry& registry_;
  const bool keeps_records_;
  WorkerId id_;
  Offer offer_;
  std::vector<std::string> seen_claims_;
  Signal changed_;
  TaskSet tasks_;
};

// Of all its threads.
Duration CpuTimeOf(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0) Fail(Code::kInternal, "process {} has ended", pid);
  Checked(clock_gettime(clock, &time), "read a CPU clock");
  return time.tv_sec * 1s + time.tv_nsec * 1ns;
}

Task<> FillQueue(Store& store, const Config& config, const Tenant& tenant) {
  co_await store.jobs.AddTenant(tenant);
  JobSpec spec;
  spec.set_language("python");
  spec.set_code("print(1+1)");
  spec.set_template_("base");
  const CheckedSpec checked = CheckSpec(spec, config.jobs());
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

Task<DispatchCost> DispatchAmong(Crew crew, const LocalServer& nats, const LocalServer& redis) {
  const TemporaryFolder data;
  const Environment settings = {{ConfigVariable("nats.url"), nats.url()},
                                {ConfigVariable("redis.url"), redis.url()},
                                {ConfigVariable("storage.data_dir"), data.path()},
                                {ConfigVariable("log.level"), "warning"}};
  const Config config = ParseConfig("", "", settings);
  Store store(config);
  Registry registry(config.redis());
  co_await store.Open();
  co_await FillQueue(store, config, Tenant("default"));
  std::list<InstantWorker> workers;
  for (int i = 0; i < crew.workers; ++i)
    workers.emplace_back(store, registry, i, crew.keeps_records);

  std::set<std::string> finished;
  Signal progress;
  const auto results = store.nats.Subscribe("bulkhead.results.>", [&](NatsMessage result) {
    finished.insert(std::move(result.subject));
    progress.Notify();
  });
  const Process dispatcher(
      {.argv = {BULKHEAD_BINARY, "dispatcher"}, .environment = settings, .fds = {{2, 2}}});
  co_await progress.Wait();
  const std::array pids = {dispatcher.pid(), redis.pid(), nats.pid(), getpid()};
  std::array<Duration, pids.size()> before{};
  std::ranges::transform(pids, before.begin(), CpuTimeOf);
  const auto jobs = static_cast<double>(kDispatchedJobs - finished.size());
  const Stopwatch stopwatch;
  while (finished.size() < kDispatchedJobs) co_await progress.Wait();

  DispatchCost cost{jobs / Seconds(stopwatch.Elapsed())};
  for (size_t i = 0; i < pids.size(); ++i)
    cost.microseconds.push_back(Seconds(CpuTimeOf(pids[i]) - before[i]) * 1e6 / jobs);
  co_return cost;
}

}  // namespace

bool BenchDispatch() {
  std::puts(Format("Dispatch: {} queued jobs, to their published results; CPU for each, in µs",
                   kDispatchedJobs)
                .c_str());
  std::puts("  workers  jobs/s  dispatcher  Redis   NATS  workers");
  const auto measure = [](Crew crew) {
    const LocalServer nats(LocalServer::kNats);
    const LocalServer redis(LocalServer::kRedis);
    DispatchCost cost =
        Loop::Run(WithDeadline(5min, "dispatching", DispatchAmong(crew, nats, redis)));
    const std::vector<double>& cpu = cost.microseconds;
    std::puts(Format("  {:7} {:7.0f} {:11.0f} {:6.0f} {:6.0f} {:8.0f}{}", crew.workers,
                     cost.per_second, cpu[0], cpu[1], cpu[2], cpu[3],
                     crew.keeps_records ? "  storing each start and result" : "")
                  .c_str());
    return cost;
  };
  const std::array costs = {measure({10, false}), measure({100, false}), measure({1000, false})};
  measure({1000, true});
  const double growth = costs.back().microseconds[0] / costs.front().microseconds[0];
  const bool met = growth <= 1.25 && std::ranges::all_of(costs, [](const auto& cost) {
                     return cost.per_second >= 2000;
                   });
  std::puts(Format("  {}: 2,000 a second, at a flat cost. Ratio of the dispatcher's CPU: {:.2f}\n",
                   met ? "Target met" : "TARGET MISSED", growth)
                .c_str());
  return met;
}

}  // namespace bulkhead
