// Clocks and durations.
#pragma once

#include <chrono>

namespace bulkhead {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;  // For intervals, within one process.
using WallTime = std::chrono::system_clock::time_point;

inline Time Now() { return std::chrono::steady_clock::now(); }
inline WallTime WallNow() { return std::chrono::system_clock::now(); }

// Milliseconds to three decimals, as timings are reported.
inline double Milliseconds(Duration span) { return static_cast<double>(span / 1us) / 1e3; }
inline double Seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

class Stopwatch {
 public:
  Duration Elapsed() const { return Now() - start_; }
  // The time since the last lap.
  Duration Lap() {
    const Time previous = start_;
    start_ = Now();
    return start_ - previous;
  }

 private:
  Time start_ = Now();
};

}  // namespace bulkhead
