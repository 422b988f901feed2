// A real stack whose internet is a mock origin and a mock resolver, in a network with no way out.
#pragma once

#include "tests/e2e/stack_test.h"
#include "tests/egress/squid.h"
#include "tests/mocks/origin.h"
#include "tests/mocks/resolver.h"
#include "tests/support/isolation.h"

namespace bulkhead {

// A base of the fixture, so that it is there before the stack starts.
class MockInternet {
 protected:
  // With BULKHEAD_TEST_PROXY, the way there is always through Squid.
  explicit MockInternet(bool behind_proxy = false);
  ~MockInternet();

  // `config` continues the [gateway] table. "{folder}" in it stands for folder_.
  StackSetup SetupWith(std::string_view config) const;

  TemporaryFolder folder_;
  MockOrigin origin_;
  MockResolver resolver_;
  std::optional<Squid> proxy_;
};

class EgressTest : protected MockInternet, public StackTest {
 protected:
  explicit EgressTest(std::string_view config = {}, bool behind_proxy = false)
      : MockInternet(behind_proxy), StackTest(SetupWith(config)) {}

  void SetSecret(std::vector<std::string> arguments, const std::string& value);
  [[nodiscard]] bool OriginWasAskedFor(std::string_view target) const;
};

// With this policy, in JSON, and time enough for an emulator.
JobSpec WithEgress(JobSpec spec, std::string_view policy);

}  // namespace bulkhead
