// One stack for a whole suite, whose internet is a mock, and the published clients that drive it.
#pragma once

#include "tests/egress/egress_test.h"

namespace bulkhead {

struct StackOnMockInternet : MockInternet {
  using MockInternet::origin_;

  RunningStack stack{[this] {
    StackSetup setup = SetupWith("[api]\nstall_timeout_ms = 10000");
    setup.arguments[1] = "1";  // The pool.
    return setup;
  }()};
};

class E2b : public testing::Test {
 protected:
  static void SetUpTestSuite() { shared_ = std::make_unique<StackOnMockInternet>(); }
  static void TearDownTestSuite() { shared_.reset(); }
  void TearDown() override {
    if (HasFailure()) std::fputs(stack_.Logs().c_str(), stderr);
  }

  inline static std::unique_ptr<StackOnMockInternet> shared_;
  RunningStack& stack_ = shared_->stack;
  MockOrigin& origin_ = shared_->origin_;
};

// Runs a Python or JavaScript file of the source tree as a user would: after `source DIR/env`.
// A Python file may name other clients of tools/test_clients.sh in CLIENTS, among `more`.
// Returns what it printed, and fails the test unless it succeeds.
std::string RunClient(const RunningStack& stack, const Path& file,
                      const std::vector<std::string>& arguments = {}, Environment more = {});

}  // namespace bulkhead
