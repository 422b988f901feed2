#include "cli/completion.h"

#include "base/text/text.h"
#include "tests/cli/real_commands.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

Completion AfterTab(std::string_view line) {
  const auto words = Split(line, ' ');
  return Complete(RealCommands(), std::vector<std::string>(words.begin(), words.end()));
}

std::string OfferedFor(std::string_view line) {
  std::vector<std::string> words;
  for (const auto& candidate : AfterTab(line).candidates) words.push_back(candidate.word);
  return Join(words, " ");
}

TEST(Complete, OffersCommandsOptionsAndChoices) {
  EXPECT_EQ(OfferedFor("s"), "submit spec sandbox secret status storage-key");
  EXPECT_EQ(OfferedFor("_"), "");
  EXPECT_EQ(OfferedFor("key "), "create list revoke");
  EXPECT_EQ(OfferedFor("help sandbox de"), "delete delete-snapshot");
  EXPECT_EQ(OfferedFor("run a.py --all"), "--allow --allow-public");
  EXPECT_EQ(OfferedFor("status "), "--help --tenant --json");
  EXPECT_EQ(OfferedFor("jobs --state "), "queued running finished");
  EXPECT_EQ(OfferedFor("run --lang=py"), "--lang=python");
  EXPECT_EQ(OfferedFor("run --json="), "");
  EXPECT_EQ(OfferedFor("run -- --la"), "");
  EXPECT_EQ(OfferedFor("rnu "), "");
}

TEST(Complete, KnowsWhatEachArgumentNames) {
  for (const auto& [line, referent] : {std::pair{"run ", Referent::kFile},
                                       {"run -c ", Referent::kNothing},
                                       {"run -o ", Referent::kFolder},
                                       {"run --template=", Referent::kTemplate},
                                       {"sandbox rollback --json ", Referent::kSandbox},
                                       {"sandbox rollback a ", Referent::kSnapshot},
                                       {"sandbox exec --cwd a ", Referent::kSandbox},
                                       {"sandbox cp a:b ", Referent::kFile},
                                       {"sandbox cp ./a:b ", Referent::kPlace}}) {
    EXPECT_EQ(AfterTab(line).referent, referent) << line;
  }
}

TEST(Completion, LetsNoNameBecomeShellSyntaxOrAnotherLine) {
  Completion completion;
  for (const char* name : {"a b", "$(a)", "a\nb", "a;b", "*", ""}) completion.Offer(name);
  completion.Offer("a", "one\ntwo");
  EXPECT_EQ(completion.ToText(), "words\na\t\"one\\ntwo\"\n");
}

}  // namespace
}  // namespace bulkhead
