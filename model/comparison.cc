#include "model/comparison.h"

#include <algorithm>
#include <cmath>

#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr size_t kLongestNumber = 2048;

bool IsWhiteSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

}  // namespace

void OutputMatcher::Gap::Add(char space) {
  if (space == '\n') {
    ++lines;
    blanks.clear();
  } else {
    blanks += space;
  }
}

void OutputMatcher::Add(std::string_view output) {
  if (mode_ == Comparison::EXACT) {
    differs_ = differs_ || !rest_.starts_with(output);
    if (!differs_) rest_.remove_prefix(output.size());
    return;
  }
  for (const char c : output) {
    if (differs_) return;
    if (IsWhiteSpace(c)) {
      EndWord();
      if (c == '\n' || gap_.blanks.size() <= rest_.size()) gap_.Add(c);
    } else {
      word_ += c;
      differs_ = word_.size() > rest_.size() + kLongestNumber;
    }
  }
}

bool OutputMatcher::Finish() {
  if (mode_ == Comparison::EXACT) return !differs_ && rest_.empty();
  EndWord();
  return !differs_ && std::ranges::all_of(rest_, IsWhiteSpace);
}

void OutputMatcher::EndWord() {
  if (word_.empty()) return;
  Gap gap;
  for (; !rest_.empty() && IsWhiteSpace(rest_.front()); rest_.remove_prefix(1))
    gap.Add(rest_.front());
  const std::string_view word(rest_.begin(), std::ranges::find_if(rest_, IsWhiteSpace));
  rest_.remove_prefix(word.size());
  const bool matches = mode_ == Comparison::TOLERANCE ? word == word_ || IsCloseEnough(word)
                                                      : word == word_ && gap == gap_;
  differs_ = differs_ || !matches;
  word_.clear();
  gap_ = {};
}

bool OutputMatcher::IsCloseEnough(std::string_view expected) const {
  const std::optional<double> wanted = ParseNumber<double>(expected);
  const std::optional<double> given = ParseNumber<double>(word_);
  return wanted && given && std::isfinite(*wanted) &&
         std::abs(*given - *wanted) <= tolerance_ * std::max(1.0, std::abs(*wanted));
}

}  // namespace bulkhead
