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
#include "bench/sandbox_steps.h"
#include "bench/scoreboard.h"
#include "tests/support/sandbox_handle.h"

namespace bulkhead {
namespace {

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

}  // namespace

bool BenchSandboxes() {
  RunningStack stack({.arguments = {"--pool", "0"}});
  RunningStack plain({.arguments = {"--pool", "0"}, .config = "worker.imprints = false"});
  const JobSpec two = Python("print(1+1)");
  Samples paused, migrate, miss, plain_miss, fork, rollback,
      python;  // NOLINT(readability-isolate-declaration)
  for (int round = 0; round < 9; ++round) {
    miss.Add(TimeOf([&] { ExpectTwo(stack.Run(two)); }));
    plain_miss.Add(TimeOf([&] { ExpectTwo(plain.Run(two)); }));
    std::optional<SandboxHandle> sandbox;
    python.Add(TimeOf([&] { ExpectTwo(sandbox.emplace(SandboxHandle::Create(stack)).Exec(two)); }));

    WriteOneMib(*sandbox);
    Snapshot snapshot;
    TimeOf([&] { snapshot = sandbox->Save(); });
    paused.Add(snapshot.paused_ms());
    fork.Add(TimeFork(*sandbox));
    rollback.Add(TimeRollback(*sandbox, snapshot));
    sandbox->Fetch("DELETE", "");

    // A new one, since the worker is stopped meanwhile, and so serves no pages.
    WriteOneMib(sandbox.emplace(SandboxHandle::Create(stack)));
    Loop::Run(Sleep(200ms));
    migrate.Add(Loop::Run(
        TimePlainMigrate(stack.Members().at("worker-1").pid, stack.work_folder() / "migrated")));
    sandbox->Fetch("DELETE", "");
  }

  std::puts("An empty sandbox, 9 times. A fork and a rollback are to the result of `wc`");
  paused.Print("Pause for its first snapshot");
  migrate.Print("QEMU's stop and migrate");
  miss.Print("A job's pool miss");
  plain_miss.Print("The same without imprints");
  python.Print("Create, and its first Python");
  fork.Print("Fork");
  rollback.Print("Rollback");
  const double copy = std::max(fork.Median(), rollback.Median());
  bool met = Score("Snapshot's pause / migrate", paused.Median() / migrate.Median(), AtMost(0.05));
  met &= Score("Fork or rollback / plain miss", copy / plain_miss.Median(), AtMost(2));
  met &= Score("Fork or rollback / pool miss", copy / miss.Median(), AtMost(2));
  return met;
}

}  // namespace bulkhead
