// Ordinary scripts by the hundred, beside the release. Both have emulated microVMs, or both KVM.
#include <cstdio>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/json/writer.h"
#include "base/text/text.h"
#include "bench/job_samples.h"
#include "bench/release.h"
#include "bench/scoreboard.h"
#include "schemas/batch.pb.h"

namespace bulkhead {
namespace {

constexpr int kJobsInRound = 300;

void RequireSuccess(const Job& job) {
  if (job.result().outcome() != Result::EXITED || job.result().exit_code() != 0)
    Fail(Code::kInternal, "a script failed: {}", ToJson(job));
}

Task<> RunAsBatch(RunningStack& stack, const std::vector<JobSpec>& jobs) {
  BatchSpec spec;
  spec.mutable_jobs()->Add(jobs.begin(), jobs.end());
  const std::string path =
      "/v1/batches/" +
      FromJson<Batch>((co_await stack.Request("POST", "/v1/batches", ToJson(spec))).body).id();
  co_await stack.Request("GET", path + "?wait=280");
  const std::string results = (co_await stack.Request("GET", path + "/results")).body;
  const std::vector<std::string_view> lines = Split(Trim(results), '\n');
  if (lines.size() != jobs.size()) Fail(Code::kInternal, "the batch did not finish");
  for (const std::string_view line : lines) RequireSuccess(FromJson<Job>(line));
}

// The release has no batches. So many clients keep both of two cores busy.
Task<> RunOneByOne(RunningStack& stack, const std::vector<JobSpec>& jobs) {
  constexpr int kClients = 8;
  size_t next = 0;
  const auto client = [&]() -> Task<> {
    while (next < jobs.size()) {
      const JsonValue spec = {{"language", "python"}, {"code", jobs[next++].code()}};
      RequireSuccess(FromJson<Job>(
          (co_await stack.Request("POST", "/v1/jobs?wait=280", WriteJson(spec))).body));
    }
  };
  std::vector<Task<>> clients;
  std::generate_n(std::back_inserter(clients), kClients, std::ref(client));
  co_await All(std::move(clients));
}

}  // namespace

bool BenchSustained() {
  const std::map<std::string, JobSpec> scripts = OrdinaryScripts();
  std::vector<JobSpec> jobs;
  while (jobs.size() < kJobsInRound) {
    for (const auto& [name, job] : scripts) jobs.push_back(job);
  }
  RunningStack today({.arguments = {}, .pools_grow = true});
  RunningStack released(
      {.arguments = {}, .pools_grow = true, .binary = ReleaseFolder() / "build/bulkhead"});
  const auto rate = [&](RunningStack& stack, const auto& run) {
    for (RunningStack* each : {&today, &released}) each->AwaitFullPool();
    const Stopwatch stopwatch;
    Loop::Run(run(stack, jobs));
    return static_cast<double>(jobs.size()) / Seconds(stopwatch.Elapsed());
  };
  Samples ours;
  Samples theirs;
  for (int round = 0; round < 3; ++round) {
    ours.Add(rate(today, RunAsBatch));
    theirs.Add(rate(released, RunOneByOne));
  }
  std::puts(Format("{} ordinary scripts, medians of 3 rounds: {:.1f} a second; the release {:.1f}",
                   jobs.size(), ours.Median(), theirs.Median())
                .c_str());
  return Score("Sustained scripts / the release", ours.Median() / theirs.Median(), AtLeast(1.5));
}

}  // namespace bulkhead
