#include "bench/job_samples.h"

#include "base/async/loop.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

Command Behind(std::vector<std::string> words, Command command) {
  command.argv.insert(command.argv.begin(), words.begin(), words.end());
  return command;
}

}  // namespace

std::map<std::string, JobSpec> OrdinaryScripts() {
  std::map<std::string, JobSpec> scripts;
  for (const Path& file : std::filesystem::directory_iterator(BENCH_SCRIPTS)) {
    if (file.extension() == ".py") scripts[file.stem()] = Python(ReadFile(file));
  }
  return scripts;
}

Command OnHost(const JobSpec& job) {
  const Environment variables = {{"PATH", "/usr/bin:/usr/sbin"}, {"LANG", "C.UTF-8"}};
  if (job.language() == "javascript")
    return {.argv = {FindProgram("node").value(), "-e", job.code()}, .environment = variables};
  return {
      .argv = {job.language() == "bash" ? "/usr/bin/bash" : "/usr/bin/python3", "-c", job.code()},
      .environment = variables};
}

Command UnderBubblewrap(const JobSpec& job) {
  return Behind({"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc",
                 "/proc", "--dev", "/dev"},
                OnHost(job));
}

Command UnderGvisor(const JobSpec& job) {
  return Behind(RunscCommand(), Behind({"do"}, OnHost(job)));
}

std::vector<std::string> RunscCommand() {
  return {BulkheadBinary().parent_path() / "runsc",
          geteuid() == 0 ? "--rootless=false" : "--rootless", "--network=none", "--ignore-cgroups"};
}

std::string RunscVersion() {
  return std::string(
      Cut(Loop::Run(Capture({.argv = {RunscCommand().front(), "--version"}})).out, '\n').first);
}

Task<TimedOutput> TimeCommand(Command command) {
  const Stopwatch stopwatch;
  const ProcessOutput output = co_await Capture(command);
  const double elapsed = Milliseconds(stopwatch.Elapsed());
  if (!output.status.ok()) Fail(Code::kInternal, "{} failed: {}", command.argv[0], output.err);
  co_return TimedOutput{elapsed, output.out};
}

Task<> JobSamples::Measure(RunningStack& stack, JobSpec job, std::string expected,
                           std::optional<bool> expect_hit) {
  const std::string spec = ToJson(job);
  const Stopwatch stopwatch;
  const HttpClient::Reply reply = co_await stack.Request("POST", "/v1/jobs?wait=120", spec);
  const double elapsed = Milliseconds(stopwatch.Elapsed());
  const Result result = FromJson<Job>(reply.body).result();
  const Timings& timings = result.timings();
  if (result.stdout() != expected || timings.pool_hit() != expect_hit.value_or(timings.pool_hit()))
    Fail(Code::kInternal, "not the job that was to be measured: {}", reply.body);
  misses_ += timings.pool_hit() ? 0 : 1;
  total_.Add(elapsed);
  queue_.Add(timings.queue_ms());
  restore_.Add(timings.restore_ms());
  record_.Add(timings.record_ms());
  run_.Add(timings.run_ms());
  rest_.Add(elapsed - timings.total_ms());
}

void JobSamples::Print() const {
  total_.Print("Bulkhead, submit to result");
  queue_.Print("  queue and dispatch");
  restore_.Print("  restore");
  record_.Print("  record the start");
  run_.Print("  run in the guest");
  rest_.Print("  record the result, HTTP");
}

}  // namespace bulkhead
