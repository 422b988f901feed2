// Compares a parked interpreter with a real one that is started afresh in the same template.
#pragma once

#include "tests/e2e/stack_test.h"

namespace bulkhead {

class ParkedTest : public StackTest {
 protected:
  // `command` is what runs the job's code, and its last word is the file that holds it.
  void ExpectSameAsFresh(const std::string& name, const JobSpec& parked,
                         const std::vector<std::string>& command) {
    JobSpec fresh = parked;
    fresh.clear_language();
    fresh.clear_code();
    fresh.add_command("env");
    for (const std::string& word : command) fresh.add_command(word);
    AddFile(fresh, command.back(), parked.code());

    const std::string fresh_id = stack_.Submit(fresh).id();
    const Result result = stack_.Run(parked);
    EXPECT_EQ(Seen(result), Seen(stack_.Get(fresh_id, 120).result())) << name;
    EXPECT_THAT(result.stdout() + result.stderr(), Not(IsEmpty())) << name;
  }

 private:
  // All that a caller can see.
  static std::string Seen(Result result) {
    result.clear_timings();
    result.clear_usage();
    return result.Utf8DebugString();
  }
};

}  // namespace bulkhead
