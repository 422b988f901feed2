#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <span>

#include "worker/backends/qemu/imprint/layout.h"
#include "worker/backends/qemu/imprint/recorder/parts.h"
#include "worker/backends/qemu/imprint/require.h"

namespace bulkhead::imprint {
namespace {

// The registers that matter are on its stack, in the frame of the signal that stopped it.
struct Thread {
  ucontext_t handler;
  void* thread_pointer;
  pid_t* id;  // Where the C library keeps it.
  alignas(16) std::array<char, 512> first_stack;
};

constexpr size_t kMostThreads = 128;

std::array<Thread, kMostThreads> threads;
std::atomic<size_t> arrived;
std::atomic<size_t> standing;
std::atomic<int> gathering;  // A futex.

int Rejoin(void* thread) { return setcontext(&static_cast<Thread*>(thread)->handler); }

}  // namespace

// Threads may come and go meanwhile, until all that there are stand still.
void GatherThreads() {
  while (standing > 0) usleep(100);  // From the last time.
  arrived = 0;
  gathering = 1;
  std::array<pid_t, kMostThreads> called{};
  size_t calls = 0;
  for (int tries = 0; tries < 25'000; ++tries, usleep(200)) {
    const size_t standing_before = standing;
    size_t others = 0;
    for (Numbers ids("/proc/self/task"); const auto id = ids.Next();) {
      if (id == gettid()) continue;
      ++others;
      if (std::ranges::find(called, *id) != called.end()) continue;
      if (calls == kMostThreads) Refuse("stop the threads", "there are too many");
      called[calls++] = *id;
      tgkill(getpid(), *id, kRecordSignal);
    }
    if (others == standing_before) return;
  }
  Refuse("stop the threads", "one does not answer");
}

void StandStill() {
  if (!gathering) return;  // It is late, and the recorder has given up.
  Thread& thread = threads[arrived++];
  thread.thread_pointer = __builtin_thread_pointer();
  Require(prctl(PR_GET_TID_ADDRESS, &thread.id) == 0, "inspect a thread");
  volatile bool counted = false;  // In a copy, getcontext returns once more.
  getcontext(&thread.handler);
  if (!counted) {
    counted = true;
    ++standing;
  }
  while (gathering) syscall(SYS_futex, &gathering, FUTEX_WAIT_PRIVATE, 1, nullptr);
  --standing;
}

void ReleaseThreads() {
  gathering = 0;
  syscall(SYS_futex, &gathering, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void RestartThreads() {
  // Those of pthread_create, which are the only ones that QEMU's filter allows.
  constexpr int kFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                         CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
  gathering = 0;
  for (Thread& thread : std::span(threads.data(), arrived)) {
    Require(clone(Rejoin, thread.first_stack.end(), kFlags, &thread, thread.id,
                  thread.thread_pointer, thread.id) > 0,
            "start a thread");
  }
}

}  // namespace bulkhead::imprint
