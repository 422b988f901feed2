#include "tests/support/async.h"

#include <thread>

#include "base/async/offload.h"
#include "base/async/sync.h"
#include "base/defer.h"

namespace bulkhead {
namespace {

Task<> WaitForeverThenSet(bool& unwound) {
  const Defer mark([&] { unwound = true; });
  co_await Forever();
}

Task<int> FailWith(Code code) {
  co_await Yield();
  Fail(code, "as asked");
}

TEST(Race, CancelsTheLoser) {
  bool unwound = false;
  EXPECT_EQ(Await(Race(WaitForeverThenSet(unwound), Sleep(1ms))), 1);
  EXPECT_TRUE(unwound);
}

TEST(All, StopsAtTheFirstError) {
  bool unwound = false;
  EXPECT_EQ(ErrorOf(All(WaitForeverThenSet(unwound), FailWith(Code::kConflict))),
            "CONFLICT: as asked");
  EXPECT_TRUE(unwound);
}

TEST(WithDeadline, NamesWhatTookTooLong) {
  EXPECT_EQ(ErrorOf(WithDeadline(5ms, "the wait", Forever())),
            "TIMED_OUT: the wait took more than 0.005 s");
}

TEST(TaskSet, CancelsItsTasksWhenDestroyed) {
  bool unwound = false;
  {
    TaskSet tasks;
    tasks.Spawn(WaitForeverThenSet(unwound));
    Await(Sleep(1ms));
    EXPECT_FALSE(unwound);
  }
  EXPECT_TRUE(unwound);
}

TEST(Signal, DoesNotResumeAWaiterCancelledAfterItWasNotified) {
  Signal signal;
  bool resumed = false;
  TaskSet tasks;
  tasks.Spawn([&]() -> Task<> {
    co_await signal.Wait();
    resumed = true;
  });
  ASSERT_TRUE(Eventually([&] { return signal.awaited(); }));
  signal.Notify();
  tasks.Cancel();
  Await(Sleep(1ms));
  EXPECT_FALSE(resumed);
}

TEST(Semaphore, AdmitsNoMoreThanItsPermits) {
  Semaphore semaphore(2);
  int inside = 0;
  int most = 0;
  TaskSet tasks;
  for (int i = 0; i < 9; ++i) {
    tasks.Spawn([&]() -> Task<> {
      const auto permit = co_await semaphore.Acquire();
      most = std::max(most, ++inside);
      co_await Sleep(1ms);
      --inside;
    });
  }
  Await(tasks.Join());
  EXPECT_EQ(most, 2);
}

TEST(Retry, RepeatsOnlyTransientErrors) {
  int calls = 0;
  const auto attempt = [&] { return FailWith(++calls < 3 ? Code::kUnavailable : Code::kNotFound); };
  EXPECT_THAT(ErrorOf(Retry(attempt)), StartsWith("NOT_FOUND"));
  EXPECT_EQ(calls, 3);
}

TEST(Offload, RunsOnAnotherThreadAndPassesOnErrors) {
  EXPECT_NE(Await(Offload([] { return std::this_thread::get_id(); })), std::this_thread::get_id());
  EXPECT_EQ(ErrorOf(Offload([] { Fail(Code::kInternal, "there"); })), "INTERNAL: there");
}

TEST(Loop, RunsTimersBesideATaskThatNeverWaits) {
  const auto spin = []() -> Task<> {
    for (;;) co_await Yield();
  };
  EXPECT_EQ(Await(Race(spin(), Sleep(2ms))), 1);
}

TEST(Race, CancelsItsLosersAsItEndsEvenIfItIsKept) {
  Event late;
  bool went_on = false;
  const auto loser = [&]() -> Task<> {
    co_await late.Wait();
    went_on = true;
  };
  Await(Invoke([&]() -> Task<> {
    Task<size_t> race = Race(loser(), Sleep(0ms));
    co_await race;
    late.Set();
    co_await Sleep(1ms);
  }));
  EXPECT_FALSE(went_on);
}

}  // namespace
}  // namespace bulkhead
