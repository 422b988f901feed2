// What a snapshot, a fork and a rollback take, beside QEMU's own way to save a VM and a pool miss.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdio>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/bytes.h"
#include "base/defer.h"
#include "base/io/unix_stream.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/scoreboard.h"
#include "tests/support/sandbox_handle.h"

namespace bulkhead {
namespace {

constexpr const char* kWriteOneMib = "head -c 1048576 /dev/urandom > written";

double TimeOf(const std::function<void()>& action) {
  Loop::Run(Sleep(200ms));  // Each starts on an idle machine.
  const Stopwatch stopwatch;
  action();
  return Milliseconds(stopwatch.Elapsed());
}

// The monitor of the worker's only VM: the one socket whose other end the worker made too.
Fd BorrowMonitor(pid_t worker) {
  const Fd process(
      static_cast<int>(Checked(syscall(SYS_pidfd_open, worker, 0), "open the worker")));
  for (const auto& entry : std::filesystem::directory_iterator(Format("/proc/{}/fd", worker))) {
    Fd copy(static_cast<int>(
        syscall(SYS_pidfd_getfd, process.get(), std::stoi(entry.path().filename()), 0)));
    ucred peer{};
    sockaddr_storage address{};
    socklen_t peer_size = sizeof peer;
    socklen_t address_size = sizeof address;
    if (getsockopt(copy.get(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
        peer.pid == worker &&
        getpeername(copy.get(), reinterpret_cast<sockaddr*>(&address), &address_size) == 0 &&
        address_size == sizeof(sa_family_t)) {
      return copy;
    }
  }
  Fail(Code::kNotFound, "cannot reach the VM's monitor");
}

// `stop` and `migrate` to a file, with QEMU's default settings. The VM is of no use afterwards.
Task<double> TimePlainMigrate(pid_t worker, Path file) {
  // Or the worker, which listens for events, would take the replies.
  kill(worker, SIGSTOP);
  const Defer go_on([worker] { kill(worker, SIGCONT); });
  UnixStream monitor(BorrowMonitor(worker));
  BufferedReader replies(monitor);
  const auto execute = [&](std::string command) -> Task<std::string> {
    co_await monitor.Write(Format(R"({{"execute":{}}})", command));
    for (;;) {
      const std::string line = (co_await replies.ReadLine(1_MiB)).value();
      if (line.starts_with(R"({"error")")) Fail(Code::kInternal, "{}", line);
      if (line.starts_with(R"({"return")")) co_return line;
    }
  };
  monitor.Enclose(OpenFile(file, O_WRONLY | O_CREAT | O_TRUNC));
  co_await execute(R"("getfd","arguments":{"fdname":"out"})");
  const Stopwatch stopwatch;
  co_await execute(R"("stop")");
  co_await execute(R"("migrate","arguments":{"uri":"fd:out"})");
  for (;; co_await Sleep(2ms)) {
    const std::string state = co_await execute(R"("query-migrate")");
    if (state.find(R"("failed")") != state.npos) Fail(Code::kInternal, "{}", state);
    if (state.find(R"("completed")") != state.npos) co_return Milliseconds(stopwatch.Elapsed());
  }
}

struct SandboxSamples {
  Samples paused, migrate, miss, plain_miss, fork, rollback, to_python, added_mib;
};

void MeasureSandbox(RunningStack& stack, RunningStack& plain, int held_mib,
                    SandboxSamples& samples) {
  const JobSpec two = Python("print(1+1)");
  const auto expect_two = [](const Result& result) {
    if (result.stdout() != "2\n")
      Fail(Code::kInternal, "not the result that was to be measured: {}", ToJson(result));
  };
  samples.miss.Add(TimeOf([&] { expect_two(stack.Run(two)); }));
  samples.plain_miss.Add(TimeOf([&] { expect_two(plain.Run(two)); }));

  const auto sandbox = SandboxHandle::Create(stack);
  if (held_mib > 0) {
    sandbox.Hold(held_mib / 2);
    sandbox.Save();
  }
  sandbox.Sh(kWriteOneMib);
  Snapshot snapshot;
  TimeOf([&] { snapshot = sandbox.Save(); });
  samples.paused.Add(snapshot.paused_ms());
  samples.added_mib.Add(snapshot.stored_bytes() / 1_MiB);

  // A sandbox has no parked interpreter, so Python as its first command is measured apart.
  const auto read_back = [](const SandboxHandle& copy) {
    JobSpec spec;
    for (const char* word : {"wc", "-c", "written"}) spec.add_command(word);
    if (copy.Exec(spec).stdout() != "1048576 written\n")
      Fail(Code::kInternal, "the file is not there");
  };
  sandbox.Sh(kWriteOneMib);
  std::vector<SandboxHandle> forks;
  samples.fork.Add(TimeOf([&] { read_back((forks = sandbox.Fork())[0]); }));
  forks[0].Fetch("DELETE", "");
  samples.rollback.Add(TimeOf([&] {
    sandbox.RollBack(snapshot.id());
    read_back(sandbox);
  }));
  samples.to_python.Add(TimeOf([&] {
    sandbox.RollBack(snapshot.id());
    expect_two(sandbox.Exec(two));
  }));

  Loop::Run(Sleep(200ms));
  samples.migrate.Add(Loop::Run(
      TimePlainMigrate(stack.Members().at("worker-1").pid, stack.work_folder() / "migrated")));
  sandbox.Fetch("DELETE", "");
}

}  // namespace

// No imprint can serve a fork or a rollback, so a miss is shown both with one and without.
bool BenchSandboxes() {
  RunningStack stack({.arguments = {"--pool", "0"}});
  RunningStack plain({.arguments = {"--pool", "0"}, .config = "worker.imprints = false"});
  std::puts(
      "Sandboxes after a 1 MiB write; medians in ms. Fork and rollback are to the result of `wc`\n"
      "  held MiB  rounds   paused  migrate     miss  plain miss     fork  rollback  to Python"
      "  added MiB");
  std::map<int, SandboxSamples> by_size;
  for (const auto& [held_mib, rounds] : {std::pair{0, 9}, {40, 3}, {400, 3}}) {
    SandboxSamples& samples = by_size[held_mib];
    for (int round = 0; round < rounds; ++round) MeasureSandbox(stack, plain, held_mib, samples);
    std::puts(
        Format("  {:8}  {:6}  {:7.1f}  {:7.0f}  {:7.0f}  {:10.0f}  {:7.0f}  {:8.0f}  {:9.0f}  "
               "{:9.2f}",
               held_mib, rounds, samples.paused.Median(), samples.migrate.Median(),
               samples.miss.Median(), samples.plain_miss.Median(), samples.fork.Median(),
               samples.rollback.Median(), samples.to_python.Median(), samples.added_mib.Median())
            .c_str());
    std::fflush(stdout);
  }
  const SandboxSamples& fresh = by_size[0];
  const double copy = std::max(fresh.fork.Median(), fresh.rollback.Median());
  bool met = Score("Snapshot's pause / migrate", fresh.paused.Median() / fresh.migrate.Median(),
                   AtMost(0.05));
  met &= Score("Fork or rollback / plain miss", copy / fresh.plain_miss.Median(), AtMost(2));
  met &= Score("Fork or rollback / pool miss", copy / fresh.miss.Median(), AtMost(2));
  return met;
}

}  // namespace bulkhead
