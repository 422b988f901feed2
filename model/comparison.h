// Compares a program's output with what a test case expects, as the output arrives.
#pragma once

#include <string>
#include <string_view>

#include "schemas/grading.pb.h"

namespace bulkhead {

class OutputMatcher {
 public:
  // `expected` must outlast it. `how` has passed CheckSpec.
  OutputMatcher(std::string_view expected, const Comparison& how)
      : mode_(how.mode()), tolerance_(how.tolerance()), rest_(expected) {}

  // It keeps no more than a word, and no more of that than could match.
  void Add(std::string_view output);
  // Whether the output, which has ended, is as expected.
  bool Finish();

 private:
  // What counts of the white space before a word: none that is at the end of a line.
  struct Gap {
    bool operator==(const Gap&) const = default;
    void Add(char space);

    size_t lines = 0;
    std::string blanks;
  };

  void EndWord();
  bool IsCloseEnough(std::string_view expected) const;

  const Comparison::Mode mode_;
  const double tolerance_;
  std::string_view rest_;  // Of what is expected.
  Gap gap_;
  std::string word_;
  bool differs_ = false;
};

}  // namespace bulkhead
