#include "model/batch_spec.h"

#include "base/messages.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

void ExpectMerge(const char* job, const char* defaults, const char* merged) {
  EXPECT_EQ(ToCanonicalBinary(WithDefaults(FromJson<JobSpec>(job), FromJson<JobSpec>(defaults))),
            ToCanonicalBinary(FromJson<JobSpec>(merged)))
      << job;
}

TEST(WithDefaults, AJobsOwnFieldStandsWhole) {
  ExpectMerge(R"({"args": ["a"], "egress": {"allow": [{"host": "a.test"}]}})",
              R"({"args": ["b"], "egress": {"publicInternet": true}, "timeoutMs": 5})",
              R"({"args": ["a"], "egress": {"allow": [{"host": "a.test"}]}, "timeoutMs": 5})");
  ExpectMerge(R"({"egress": {}})", R"({"egress": {"publicInternet": true}})", R"({"egress": {}})");
}

TEST(WithDefaults, VariablesLabelsAndFilesComeFromBoth) {
  ExpectMerge(
      R"({"env": {"A": "1"}, "files": [{"path": "a", "text": "own"}]})",
      R"({"env": {"A": "2", "B": "2"}, "files": [{"path": "a"}, {"path": "b"}]})",
      R"({"env": {"A": "1", "B": "2"}, "files": [{"path": "a", "text": "own"}, {"path": "b"}]})");
}

TEST(WithDefaults, OneKindOfProgramOrInputRulesOutTheOthers) {
  ExpectMerge(R"({"command": ["ls"], "stdin": "a"})", R"({"language": "c", "cases": [{}]})",
              R"({"command": ["ls"], "stdin": "a"})");
  ExpectMerge(R"({"language": "c", "cases": [{}]})", R"({"command": ["ls"], "stdin": "a"})",
              R"({"language": "c", "cases": [{}]})");
}

}  // namespace
}  // namespace bulkhead
