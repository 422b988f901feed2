#include "model/comparison.h"

#include <regex>

#include "base/messages.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

bool Matches(std::string_view output, std::string_view expected, std::string_view how,
             size_t piece = 3) {
  OutputMatcher matcher(expected, FromJson<Comparison>(how));
  for (size_t at = 0; at < output.size(); at += piece) matcher.Add(output.substr(at, piece));
  return matcher.Finish();
}

TEST(OutputMatcher, AgreesWithTrimmingWholeTextsHoweverTheOutputIsCut) {
  const auto trimmed = [](const std::string& text) {
    static const std::regex ends(R"([ \t\r]+(?=\n)|\s+$)");
    return std::regex_replace(text, ends, "");
  };
  CheckProperty([&] {
    const auto text =
        rc::gen::resize(6, rc::gen::container<std::string>(rc::gen::element('a', ' ', '\n', '\r')));
    for (int i = 0; i < 30; ++i) {
      const std::string output = *text;
      const std::string expected = *text;
      const size_t piece = *rc::gen::inRange<size_t>(1, 5);
      RC_ASSERT(Matches(output, expected, R"({"mode": "TRIM"})", piece) ==
                (trimmed(output) == trimmed(expected)));
      RC_ASSERT(Matches(output, expected, R"({"mode": "EXACT"})", piece) == (output == expected));
    }
  });
}

TEST(OutputMatcher, TakesNumbersWithinTheToleranceAndOtherWordsAsTheyAre) {
  const auto near = [](std::string_view output, std::string_view expected) {
    return Matches(output, expected, R"({"mode": "TOLERANCE", "tolerance": 1e-6})");
  };
  EXPECT_TRUE(near("area  0.3333334\r\n2e9", "area 0.3333333 2000000001\n"));
  EXPECT_TRUE(near("-0.0 nan", "0 nan"));
  for (const char* wrong : {"0.3334", "nan", "inf", "0.3333333x", "0.3333333 0", ""})
    EXPECT_FALSE(near(wrong, "0.3333333")) << wrong;
  EXPECT_FALSE(near("1e308", "inf"));
  EXPECT_FALSE(near("Yes", "yes"));
}

}  // namespace
}  // namespace bulkhead
