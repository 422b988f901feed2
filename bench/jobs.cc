// Short jobs, from submission over REST to its result, beside the same code in lighter sandboxes.
#include <cstdio>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/text.h"
#include "bench/benchmarks.h"
#include "tests/support/running_stack.h"

namespace bulkhead {
namespace {

// Each prints 2.
constexpr const char* kCode = "print(1+1)";
constexpr const char* kPandasCode = R"(import pandas
frame = pandas.DataFrame({"x": [1, 2, 3], "y": [4, -3, -5]})
print(frame.sum().sum()))";

Command UnderBubblewrap(const std::string& code) {
  return {.argv = {"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc",
                   "/proc", "--dev", "/dev", "/usr/bin/python3", "-c", code}};
}

Command UnderGvisor() {
  Command command{.argv = {"runsc", "--network=none", "--ignore-cgroups", "do", "/usr/bin/python3",
                           "-c", kCode},
                  .environment = {{"PATH", "/usr/bin:/usr/sbin"}}};
  if (geteuid() != 0) command.argv.insert(command.argv.begin() + 1, "--rootless");
  return command;
}

Task<double> TimeCommand(Command command) {
  const Stopwatch stopwatch;
  const ProcessOutput output = co_await Capture(command);
  if (output.out != "2\n") Fail(Code::kInternal, "{} failed: {}", command.argv[0], output.err);
  co_return Milliseconds(stopwatch.Elapsed());
}

class JobSamples {
 public:
  Task<> Measure(RunningStack& stack, std::optional<bool> expect_hit, JobSpec job = Python(kCode)) {
    const std::string spec = ToJson(job);
    const Stopwatch stopwatch;
    const HttpClient::Reply reply = co_await stack.Request("POST", "/v1/jobs?wait=120", spec);
    const double elapsed = Milliseconds(stopwatch.Elapsed());
    const Result result = FromJson<Job>(reply.body).result();
    const Timings& timings = result.timings();
    if (result.stdout() != "2\n" || timings.pool_hit() != expect_hit.value_or(timings.pool_hit())) {
      Fail(Code::kInternal, "not the job that was to be measured: {}", reply.body);
    }
    total_.Add(elapsed);
    queue_.Add(timings.queue_ms());
    restore_.Add(timings.restore_ms());
    record_.Add(timings.record_ms());
    run_.Add(timings.run_ms());
    rest_.Add(elapsed - timings.total_ms());
  }

  void PrintBeside(const std::string& name, const Samples& baseline) const {
    total_.Print("Bulkhead, submit to result");
    queue_.Print("  queue and dispatch");
    restore_.Print("  restore");
    record_.Print("  record the start");
    run_.Print("  run in the guest");
    rest_.Print("  record the result, HTTP");
    baseline.Print(name);
    std::puts(Format("  Ratio of medians: {:.2f}\n", total_.Median() / baseline.Median()).c_str());
  }

  double Median() const { return total_.Median(); }

 private:
  Samples total_, queue_, restore_, record_, run_, rest_;
};

// Of `count` runs, `parallel` at a time.
double PerSecond(int count, int parallel, const std::function<Task<>()>& run) {
  int left = count;
  const auto client = [&]() -> Task<> {
    while (left-- > 0) co_await run();
  };
  std::vector<Task<>> clients;
  std::generate_n(std::back_inserter(clients), parallel, std::ref(client));
  const Stopwatch stopwatch;
  Loop::Run(All(std::move(clients)));
  return count / Seconds(stopwatch.Elapsed());
}

void Settle() { Loop::Run(Sleep(100ms)); }

bool HitBesideBubblewrap(const std::string& template_name, const std::string& code, int rounds) {
  RunningStack stack({.arguments = {"--pool", "2"}});
  JobSpec spec = Python(code);
  spec.set_template_(template_name);
  // The first loads the template. Slots that are filled after a miss are not rehearsed.
  for (int i = 0; i < 3; ++i) {
    stack.Run(spec);
    stack.AwaitFullPool();
  }
  std::puts(Format("Pool hit in {}: {} jobs, alternating with the baseline, on {}", template_name,
                   rounds, stack.Pool().workers(0).accelerator())
                .c_str());
  JobSamples jobs;
  Samples bubblewrap;
  for (int round = 0; round < rounds; ++round) {
    // Each starts on an idle machine.
    stack.AwaitFullPool();
    Settle();
    bubblewrap.Add(Loop::Run(TimeCommand(UnderBubblewrap(code))));
    Settle();
    Loop::Run(jobs.Measure(stack, true, spec));
  }
  jobs.PrintBeside("bubblewrap", bubblewrap);
  const bool met = jobs.Median() <= bubblewrap.Median();
  std::puts(met ? "  Target met: no slower than bubblewrap.\n"
                : "  TARGET MISSED: slower than bubblewrap.\n");
  return met;
}

}  // namespace

bool BenchPoolHit() { return HitBesideBubblewrap("base", kCode, 100); }

bool BenchData() { return HitBesideBubblewrap("data", kPandasCode, 20); }

bool BenchPoolMiss() {
  constexpr int kRounds = 40;
  RunningStack stack({.arguments = {"--pool", "0"}});
  std::puts(Format("Pool miss: {} jobs, alternating with the baseline", kRounds).c_str());
  JobSamples jobs;
  Samples gvisor;
  for (int round = 0; round < kRounds; ++round) {
    Settle();
    gvisor.Add(Loop::Run(TimeCommand(UnderGvisor())));
    Settle();
    Loop::Run(jobs.Measure(stack, false));
  }
  jobs.PrintBeside("gVisor (runsc do)", gvisor);
  return true;
}

bool BenchThroughput() {
  constexpr int kJobs = 200;
  constexpr int kParallel = 8;
  std::puts(Format("Sustained: {} jobs, {} at a time", kJobs, kParallel).c_str());
  const double gvisor =
      PerSecond(kJobs, kParallel, [] { return Discard(TimeCommand(UnderGvisor())); });
  RunningStack stack({.arguments = {}, .pools_grow = true});
  JobSamples jobs;
  const double bulkhead =
      PerSecond(kJobs, kParallel, [&] { return jobs.Measure(stack, std::nullopt); });
  std::puts(Format("  Bulkhead {:.1f} jobs/s, gVisor {:.1f} jobs/s. Ratio: {:.2f}\n", bulkhead,
                   gvisor, bulkhead / gvisor)
                .c_str());
  return true;
}

}  // namespace bulkhead
