// A network for tests in which there is nothing to reach but their own mocks.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

namespace bulkhead {

// Moves this process, and the children it has from now on, into a new network namespace with only
// a loopback interface. Must come before any thread is started. Throws if it cannot.
void IsolateNetwork();

// Including this header is what isolates a program of tests; if that fails, none of them runs.
class IsolatedNetwork : public testing::Environment {
  void SetUp() override { IsolateNetwork(); }
};
inline const auto* const kIsolatedNetwork = testing::AddGlobalTestEnvironment(new IsolatedNetwork);

// All of 11.0.0.0/24 is on that interface, to stand in for the internet. Only the first address is
// listed as the host's own.
constexpr std::string_view kOwnPublicAddress = "11.0.0.1";
constexpr std::string_view kMockPublicAddress = "11.0.0.2";

}  // namespace bulkhead
