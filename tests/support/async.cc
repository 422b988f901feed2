#include "tests/support/async.h"

#include "tests/support/test_host.h"

namespace bulkhead {

bool Eventually(const std::function<bool()>& condition, Duration patience) {
  const Stopwatch stopwatch;
  for (Duration pause = 1ms; !condition(); pause = std::min<Duration>(pause * 2, 50ms)) {
    if (stopwatch.Elapsed() > Patiently(patience)) return false;
    Loop::Run(Sleep(pause));
  }
  return true;
}

std::string ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return Format("{}: {}", CodeName(error.code()), error.what());
  }
  return "no error";
}

}  // namespace bulkhead
