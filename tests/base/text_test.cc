#include "base/text/text.h"

#include "base/io/process.h"
#include "base/io/relative_path.h"
#include "base/log.h"
#include "base/text/text_file.h"
#include "base/text/utf8.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

TEST(Utf8, RefusesOverlongFormsSurrogatesAndWhatIsOutOfRange) {
  EXPECT_TRUE(IsUtf8("aé€\U0001F980"));
  for (const char* bad :
       {"\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\x80", "\xF0\x9F"}) {
    EXPECT_FALSE(IsUtf8(bad));
  }
}

TEST(Utf8, TextCutAnywhereAndHeldBackDecodesAsItDoesWhole) {
  CheckProperty([](const std::string& noise, const std::string& more) {
    const std::string bytes = noise + "\U0001F980é" + more;
    const std::string_view start =
        std::string_view(bytes).substr(0, *rc::gen::inRange<size_t>(0, bytes.size()));
    const size_t shown = WholeCharacters(start).size();
    RC_ASSERT(IsUtf8(ToValidUtf8(bytes)));
    RC_ASSERT(ToValidUtf8(bytes.substr(0, shown)) + ToValidUtf8(bytes.substr(shown)) ==
              ToValidUtf8(bytes));
  });
}

TEST(Utf8, WhatFollowsABrokenSequenceIsKept) {
  EXPECT_EQ(ToValidUtf8("\xF0\x9Fz\xC3é\xFF\xE2\x82"), "\uFFFDz\uFFFDé\uFFFD\uFFFD");
}

TEST(ReadTextFile, TakesUtf8AndNamesTheLineOfAnythingElse) {
  using namespace std::string_view_literals;
  const TemporaryFolder folder;
  const auto read = [&](std::string_view bytes) {
    WriteFile(folder / "f", bytes);
    return ReadTextFile(folder / "f", 10);
  };
  EXPECT_EQ(read("\uFEFFé\r\n"), "é\r\n");
  EXPECT_THAT(ErrorOf([&] { read("a\n\xE9"); }), HasSubstr("/f\", line 2: this is not text in"));
  for (const std::string_view utf16 : {"\xFF\xFEz\0"sv, "\xFE\xFF\0z"sv, "z\0"sv})
    EXPECT_THAT(ErrorOf([&] { read(utf16); }), HasSubstr("line 1: this is not text in UTF-8"));
  EXPECT_THAT(ErrorOf([&] { read("eleven byte"); }), HasSubstr("/f\": it holds more than 10"));
}

TEST(ShellQuote, SurvivesARealShell) {
  for (const std::string word : {"", "plain", "it's", "$(x) `y` \\ \"\n*", "~é"}) {
    EXPECT_EQ(Await(Capture({.argv = {"sh", "-c", "printf %s " + ShellQuote(word)}})).out, word);
  }
}

TEST(Log, KeepsAFieldsTextOnItsLine) {
  for (const bool json : {true, false}) {
    ConfigureLog({.json = json});
    testing::internal::CaptureStderr();
    LogInfo("event", {{"job", "a\nlevel=error \"\x1b"}, {"count", 3}});
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::EndsWith(json ? R"("job":"a\nlevel=error \"\u001b","count":"3"})"
                                         "\n"
                                       : R"(job="a\nlevel=error \"\u001b" count=3)"
                                         "\n"));
  }
}

TEST(WriteFileBelow, RefusesEveryNameThatLeavesTheFolder) {
  const TemporaryFolder outer;
  for (const std::string& name : std::vector<std::string>{"../x", "a/../../x", outer / "x", "", ".",
                                                          "a/", "..", std::string("a\0/x", 4)}) {
    EXPECT_THAT(ErrorOf([&] { WriteFileBelow(outer / "inner", name, "x", 0600); }),
                HasSubstr("unsafe"));
  }
  EXPECT_TRUE(std::filesystem::is_empty(outer.path()));
  WriteFileBelow(outer / "inner", "./a/..b", "x", 0600);
  EXPECT_EQ(ReadFile(outer / "inner/a/..b"), "x");
}

}  // namespace
}  // namespace bulkhead
