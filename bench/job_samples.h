// Jobs that are timed from submission over REST to their result, and the commands to compare with.
#pragma once

#include "bench/benchmarks.h"
#include "tests/support/running_stack.h"

namespace bulkhead {

constexpr const char* kOnePlusOne = "print(1+1)";

// Those of bench/scripts, by name.
std::map<std::string, JobSpec> OrdinaryScripts();

// The host's own interpreter with the job's code: bare, and in two lighter sandboxes.
Command OnHost(const JobSpec& job);
Command UnderBubblewrap(const JobSpec& job);
Command UnderGvisor(const JobSpec& job);

// The runsc that Bulkhead brings, which is that of every baseline, with its flags.
std::vector<std::string> RunscCommand();
std::string RunscVersion();

struct TimedOutput {
  double milliseconds;
  std::string out;
};
// Throws unless it succeeds.
Task<TimedOutput> TimeCommand(Command command);

class JobSamples {
 public:
  // Throws unless the job prints `expected`, and finds the pool as `expect_hit` says.
  Task<> Measure(RunningStack& stack, JobSpec job, std::string expected,
                 std::optional<bool> expect_hit = {});

  void Print() const;
  const Samples& total() const { return total_; }
  int misses() const { return misses_; }

 private:
  Samples total_, queue_, restore_, record_, run_, rest_;
  int misses_ = 0;
};

}  // namespace bulkhead
