// One stack for a whole suite, with a compiled language that needs no toolchain.
#pragma once

#include "base/bytes.h"
#include "tests/e2e/stack_test.h"

namespace bulkhead {

class SharedStackTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    shared_ = std::make_unique<RunningStack>(StackSetup{.config = R"(
        [languages.checked]
        filename = "main.ck"
        extensions = ["ck"]
        compile = ["sh", "-c", 'bash -n "$0" && echo once >>~/compiled && cp "$0" "$1/main"', "{file}", "{out}"]
        run = ["bash", "{out}/main"])"});
  }
  static void TearDownTestSuite() { shared_.reset(); }
  void TearDown() override {
    if (HasFailure()) std::fputs(stack_.Logs().c_str(), stderr);
  }

  inline static std::unique_ptr<RunningStack> shared_;
  RunningStack& stack_ = *shared_;
};

inline Case& AddCase(JobSpec& spec, std::string input, std::string expected) {
  Case& added = *spec.add_cases();
  added.set_stdin(std::move(input));
  added.set_expected_stdout(std::move(expected));
  return added;
}

inline std::vector<std::string> VerdictsOf(const Result& result) {
  std::vector<std::string> names;
  for (const CaseResult& each : result.cases())
    names.push_back(CaseResult::Verdict_Name(each.verdict()));
  return names;
}

inline JobSpec Program(const std::string& language, const std::string& code) {
  JobSpec spec;
  spec.set_language(language);
  spec.set_code(code);
  spec.set_timeout_ms(120'000);
  return spec;
}

}  // namespace bulkhead
