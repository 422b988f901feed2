// What snapshots, forks and rollbacks cost by what a sandbox holds, and by what the store does.
#include <cstdio>

#include "base/crypto.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/release.h"
#include "bench/sandbox_steps.h"
#include "bench/scoreboard.h"

namespace bulkhead {
namespace {

constexpr int kRounds = 9;

// A sandbox with half of so many MiB in a file and half in a process, which it has saved once.
struct Holder {
  Holder(RunningStack& stack, int mib, std::string_view spec)
      : sandbox(SandboxHandle::Create(stack, spec)) {
    if (mib > 0) sandbox.Hold(mib / 2);
    sandbox.Save();
  }

  double TimeSnapshot() {
    WriteOneMib(sandbox);
    const double time = TimeOf([&] { snapshots.push_back(sandbox.Save()); });
    snapshot.Add(time);
    paused.Add(snapshots.back().paused_ms());
    added_mib.Add(snapshots.back().stored_bytes() / 1_MiB);
    return time;
  }

  SandboxHandle sandbox;
  std::vector<Snapshot> snapshots;
  Samples paused, snapshot, added_mib, fork, rollback, far_rollback;
};

double NumberAfterLabel(const std::string& text, std::string_view label) {
  return std::stod(text.substr(text.find(label) + label.size()));
}

double SecondsEncrypting(const RunningStack& stack) {
  return NumberAfterLabel(stack.Metrics("worker-1"),
                          "\nbulkhead_snapshot_encryption_seconds_total ");
}

// Of the worker and its VMMs. A page that several share is counted once.
double MibInUse(const RunningStack& stack) {
  std::vector<pid_t> processes = stack.Vmms();
  processes.push_back(stack.Members().at("worker-1").pid);
  double kib = 0;
  for (const pid_t pid : processes)
    kib += NumberAfterLabel(ReadFile(Format("/proc/{}/smaps_rollup", pid)), "\nPss:");
  return kib / 1024;
}

double MibAddedPerFork(const RunningStack& stack, const SandboxHandle& sandbox) {
  WriteOneMib(sandbox);
  const double before = MibInUse(stack);
  const std::vector<SandboxHandle> forks = sandbox.Fork(16);
  std::ranges::for_each(forks, ReadBack);
  const double after = MibInUse(stack);
  for (const SandboxHandle& fork : forks) fork.Fetch("DELETE", "");
  return (after - before) / 16;
}

// Of the same tenant. No snapshot has them, but nothing that takes one could tell.
void AddPacks(const RunningStack& stack, int count) {
  const Path folder = stack.data_folder() / "blobs/chunks/default";
  MakeFolder(folder);
  while (count-- > 0) WriteFile(folder / RandomHex(16), "BHPK" + RandomBytes(200));
}

}  // namespace

bool BenchSnapshots() {
  // Room is promised by the sandboxes' sizes, and that forks need far less is what is measured.
  RunningStack stack(
      {.arguments = {"--pool", "0"},
       .config = "[worker]\nmemory_mib = 32768\ncpu_overcommit = 32\ndisk_overcommit = 32"});
  RunningStack released(
      {.arguments = {"--pool", "0"}, .binary = ReleaseFolder() / "build/bulkhead"});

  const Holder empty_in_release(released, 0, "{}");
  std::map<int, Holder> by_mib;
  by_mib.try_emplace(0, stack, 0, "{}");
  by_mib.try_emplace(400, stack, 400, "{}");
  by_mib.try_emplace(4096, stack, 4096, R"({"memoryMib": 3072, "diskMib": 4096})");
  Samples release_forks;
  Samples encryption;
  for (int round = 0; round < kRounds; ++round) {
    for (auto& [mib, holder] : by_mib) {
      const double before = SecondsEncrypting(stack);
      const double time = holder.TimeSnapshot();
      encryption.Add((SecondsEncrypting(stack) - before) * 1000 / time);
      holder.fork.Add(TimeFork(holder.sandbox));
    }
    release_forks.Add(TimeFork(empty_in_release.sandbox));
  }
  const double per_fork = MibAddedPerFork(stack, by_mib.at(400).sandbox);
  // Each to another snapshot, so that none finds its pages loaded.
  for (int round = 0; round < kRounds; ++round) {
    for (auto& [mib, holder] : by_mib) {
      WriteOneMib(holder.sandbox);
      holder.rollback.Add(TimeRollback(holder.sandbox, holder.sandbox.Save()));
    }
  }
  // The worker has the imprints of its last few snapshots only.
  for (int round = 0; round < kRounds; ++round) {
    for (auto& [mib, holder] : by_mib)
      holder.far_rollback.Add(TimeRollback(holder.sandbox, holder.snapshots.at(round)));
  }

  std::puts(Format("After a 1 MiB write; medians of {}, in ms. A fork and a rollback are to the "
                   "result of `wc`\n"
                   "  held MiB   paused  snapshot     fork  rollback  to an old one  added MiB",
                   kRounds)
                .c_str());
  for (const auto& [mib, each] : by_mib) {
    std::puts(Format("  {:8}  {:7.1f}  {:8.1f}  {:7.0f}  {:8.0f}  {:13.0f}  {:9.2f}", mib,
                     each.paused.Median(), each.snapshot.Median(), each.fork.Median(),
                     each.rollback.Median(), each.far_rollback.Median(), each.added_mib.Median())
                  .c_str());
  }
  release_forks.Print("An empty fork in the release");
  const auto by_holding = [&](Samples Holder::* what) {
    return (by_mib.at(400).*what).Median() / (by_mib.at(0).*what).Median();
  };
  bool met = Score("Pause with 400 MiB / empty", by_holding(&Holder::paused), AtMost(2));
  met &= Score("Fork with 400 MiB / empty", by_holding(&Holder::fork), AtMost(1.5));
  met &= Score("Rollback with 400 MiB / empty", by_holding(&Holder::rollback), AtMost(1.5));
  met &= Score("The same to an old snapshot", by_holding(&Holder::far_rollback), AtMost(1.5));
  met &= Score("Empty fork / the release's", by_mib.at(0).fork.Median() / release_forks.Median(),
               AtMost(0.5));
  met &= Score("MiB added by each of 16 forks", per_fork, AtMost(40));
  met &= Score("Encryption / a snapshot's time", encryption.Median(), AtMost(0.1));
  return met;
}

bool BenchLargeStore() {
  const StackSetup setup{.arguments = {"--pool", "0"}};
  RunningStack small(setup);
  RunningStack large(setup);
  AddPacks(small, 100);
  AddPacks(large, 100'000);
  sync();
  Holder among_few(small, 0, "{}");
  Holder among_many(large, 0, "{}");
  for (int round = 0; round < 3 * kRounds; ++round) {
    among_few.TimeSnapshot();
    among_many.TimeSnapshot();
  }
  std::puts(Format("A snapshot after a 1 MiB write, {} times in turns", 3 * kRounds).c_str());
  among_few.snapshot.Print("With 100 packs in the store");
  among_many.snapshot.Print("With 100,000");
  return Score("Snapshot with 100,000 packs / with 100",
               among_many.snapshot.Median() / among_few.snapshot.Median(), AtMost(1.2));
}

}  // namespace bulkhead
