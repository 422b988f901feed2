#include "guest/processes/proc_file.h"

#include <unistd.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::guest {

std::string ReadIfThere(const Path& file) {
  try {
    return ReadFile(file);
  } catch (const Error&) {
    return {};
  }
}

std::vector<uint64_t> NumbersAfter(std::string_view label, std::string_view text) {
  std::vector<uint64_t> numbers;
  for (const std::string_view line : Split(text, '\n')) {
    if (!line.starts_with(label)) continue;
    for (const std::string_view word : Split(line.substr(label.size()), ' ')) {
      if (const auto number = ParseNumber<uint64_t>(Trim(word))) numbers.push_back(*number);
    }
  }
  return numbers;
}

uint64_t NumberAfter(std::string_view label, std::string_view text) {
  const std::vector<uint64_t> numbers = NumbersAfter(label, text);
  return numbers.empty() ? 0 : numbers.front();
}

uint64_t FirstNumberIn(const Fd& file) {
  std::array<char, 64> text{};
  std::ignore = pread(file.get(), text.data(), text.size() - 1, 0);
  return std::strtoull(text.data() + std::strcspn(text.data(), "0123456789"), nullptr, 10);
}

}  // namespace bulkhead::guest
