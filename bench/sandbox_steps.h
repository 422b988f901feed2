// What the benchmarks of sandboxes do to one, and time.
#pragma once

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/messages.h"
#include "tests/support/sandbox_handle.h"

namespace bulkhead {

inline double TimeOf(const std::function<void()>& action) {
  Loop::Run(Sleep(200ms));  // Each starts on an idle machine.
  const Stopwatch stopwatch;
  action();
  return Milliseconds(stopwatch.Elapsed());
}

inline void WriteOneMib(const SandboxHandle& sandbox) {
  sandbox.Sh("head -c 1048576 /dev/urandom > written");
}

inline void ReadBack(const SandboxHandle& copy) {
  JobSpec spec;
  for (const char* word : {"wc", "-c", "written"}) spec.add_command(word);
  if (copy.Exec(spec).stdout() != "1048576 written\n")
    Fail(Code::kInternal, "the file is not there");
}

inline void ExpectTwo(const Result& result) {
  if (result.stdout() != "2\n")
    Fail(Code::kInternal, "not the result that was to be measured: {}", ToJson(result));
}

// These two are after a 1 MiB write, and to the copy's first result.
inline double TimeFork(const SandboxHandle& sandbox) {
  WriteOneMib(sandbox);
  std::vector<SandboxHandle> forks;
  const double time = TimeOf([&] { ReadBack((forks = sandbox.Fork())[0]); });
  forks[0].Fetch("DELETE", "");
  return time;
}

inline double TimeRollback(const SandboxHandle& sandbox, const Snapshot& snapshot) {
  return TimeOf([&] {
    sandbox.RollBack(snapshot.id());
    ReadBack(sandbox);
  });
}

}  // namespace bulkhead
