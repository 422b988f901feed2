// How the tests were asked to run, by BULKHEAD_TEST_* variables. ./dev sets them.
#pragma once

#include <cstdlib>
#include <string>

#include "base/clock.h"

namespace bulkhead {

inline std::string TestSetting(const std::string& name) {
  const char* const value = std::getenv(("BULKHEAD_TEST_" + name).c_str());
  return value ? value : "";
}

inline bool OnGvisor() { return TestSetting("VMM") == "gvisor"; }

// A limit on waiting, times BULKHEAD_TEST_PATIENCE, which is for slow hosts.
inline Duration Patiently(Duration limit) {
  const std::string factor = TestSetting("PATIENCE");
  return factor.empty() ? limit : limit * std::stoi(factor);
}

}  // namespace bulkhead
