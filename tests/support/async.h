// Running coroutines in tests, and waiting for a condition instead of a fixed time.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/async/task_set.h"

namespace bulkhead {

// Runs the loop, and so any background tasks, until the task ends.
template <class T>
T Await(Task<T> task) {
  return Loop::Run(WithDeadline(300s, "the test", std::move(task)));
}

// Whether the condition came true. It is called between turns of the loop, so it may use Await.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition, Duration patience = 60s);

// "CODE: message" of the Error that `action` throws, or "no error".
std::string ErrorOf(const std::function<void()>& action);

template <class T>
std::string ErrorOf(Task<T> task) {
  return ErrorOf([&] { Await(std::move(task)); });
}

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

}  // namespace bulkhead
