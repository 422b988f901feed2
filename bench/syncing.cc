// What it costs that NATS syncs each write: the same jobs on two stacks, in turns.
#include <fcntl.h>

#include <cstdio>

#include "base/async/loop.h"
#include "base/error.h"
#include "base/text/format.h"
#include "bench/job_samples.h"

namespace bulkhead {
namespace {

Samples TimeSyncs(const Path& folder) {
  const Fd file = OpenFile(folder / "probe", O_WRONLY | O_CREAT);
  Samples syncs;
  for (int i = 0; i < 200; ++i) {
    const Stopwatch stopwatch;
    WriteAll(file.get(), std::string(300, 'x'));
    Checked(fsync(file.get()), "sync a file");
    syncs.Add(Milliseconds(stopwatch.Elapsed()));
  }
  return syncs;
}

struct SyncContender {
  explicit SyncContender(bool sync)
      : stack({.arguments = {}, .config = Format("nats.sync = {}", sync), .pools_grow = true}) {}

  RunningStack stack;
  JobSamples hits;
  Samples rates;
};

}  // namespace

bool BenchSyncing() {
  const JobSpec job = Python(kOnePlusOne);
  SyncContender synced(true);
  SyncContender unsynced(false);
  const auto settle = [&] {
    synced.stack.AwaitFullPool();
    unsynced.stack.AwaitFullPool();
  };
  for (int round = 0; round < 100; ++round) {
    for (SyncContender* each : {&synced, &unsynced}) {
      settle();
      Loop::Run(each->hits.Measure(each->stack, job, "2\n", /*expect_hit=*/true));
    }
  }
  for (int round = 0; round < 3; ++round) {
    for (SyncContender* each : {&synced, &unsynced}) {
      settle();
      JobSamples busy;
      each->rates.Add(RunsPerSecond(8, 6s, [&] { return busy.Measure(each->stack, job, "2\n"); }));
    }
  }
  std::puts("Syncing each write, against not doing so");
  TimeSyncs(synced.stack.work_folder()).Print("One sync on this disk");
  synced.hits.total().Print("A pool hit, synced");
  unsynced.hits.total().Print("A pool hit, not synced");
  std::puts(Format("  Ratio of medians {:.2f}. Jobs a second with 8 clients: {:.1f} against {:.1f}",
                   synced.hits.total().Median() / unsynced.hits.total().Median(),
                   synced.rates.Median(), unsynced.rates.Median())
                .c_str());
  return true;
}

}  // namespace bulkhead
