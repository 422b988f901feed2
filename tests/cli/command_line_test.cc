#include "cli/command_line.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

struct ToyOptions {
  std::vector<std::string> words;
  std::vector<std::string> values;
  std::optional<uint32_t> count;
  bool flag = false;
};

Task<int> ToyCommand(const ToyOptions& /*options*/) { co_return 7; }

struct Toy {
  explicit Toy(const std::vector<std::string>& words) {
    CommandLine command_line("A toy", "1");
    Subcommand command = command_line.root().Add("toy", "Play");
    ToyOptions& options = command.Runs(ToyCommand);
    command.Option("words", options.words, "WORD...", "");
    command.Option("-v,--value", options.values, "TEXT", "");
    command.Option("-n", options.count, "N", "");
    command.Flag("-f", options.flag, "");
    code = command_line.Run(words);
    parsed = options;
  }

  int code;
  ToyOptions parsed;
};

TEST(CommandLine, KeepsTextAsTextHoweverItIsGiven) {
  for (const std::string text :
       {"[a,b]", "{}", "[]", "%%", "++", "\x01", "toy", "a=b", "-5", "-"}) {
    const Toy toy({"toy", text, "-v", text, "--value=" + text, "-v" + text, "--", text});
    EXPECT_THAT(toy.parsed.values, ElementsAre(text, text, text));
    EXPECT_THAT(toy.parsed.words, ElementsAre(text, text));
  }
}

TEST(CommandLine, AnEmptyValueDoesNotTakeTheNextWord) {
  const Toy toy({"toy", "--value=", "next", "-v", "", "-v", "--help", "--", "-f", "--"});
  EXPECT_THAT(toy.parsed.values, ElementsAre("", "", "--help"));
  EXPECT_THAT(toy.parsed.words, ElementsAre("next", "-f", "--"));
}

TEST(CommandLine, TakesLettersTogether) {
  const Toy toy({"toy", "-fn5"});
  EXPECT_TRUE(toy.parsed.flag);
  EXPECT_EQ(toy.parsed.count, 5);
}

TEST(CommandLine, ExitsWithTheCommandsCodeOrWithTwoIfItIsMisused) {
  EXPECT_EQ(Toy({"toy"}).code, 7);
  EXPECT_EQ(Toy({}).code, 0);
  EXPECT_EQ(Toy({"--version"}).code, 0);
  EXPECT_EQ(Toy({"toy", "--help"}).code, 0);
  EXPECT_EQ(Toy({"tyo"}).code, 2);
  EXPECT_EQ(Toy({"toy", "-x"}).code, 2);
  EXPECT_EQ(Toy({"toy", "-n", "many"}).code, 2);
}

}  // namespace
}  // namespace bulkhead
