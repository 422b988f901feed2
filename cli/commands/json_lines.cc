#include "cli/commands/json_lines.h"

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/text_file.h"

namespace bulkhead {

void ForEachJsonLine(std::string_view text, std::string_view file_name, std::string_view what,
                     const std::function<void(std::string_view, size_t)>& take) {
  constexpr size_t kMostProblemsShown = 20;
  // JSON holds no raw line end within a value, so every kind can be made one.
  const std::string unix_text = ReplaceAll(AsUnixText(text), "\r", "\n");
  std::vector<std::string> problems;
  size_t number = 0;
  size_t count = 0;
  for (const std::string_view line : Split(unix_text, '\n')) {
    ++number;
    if (Trim(line).empty()) continue;
    ++count;
    try {
      take(line, number);
    } catch (const Error& error) {
      problems.push_back(Format("{}, line {}: {}", file_name, number, error.what()));
    }
  }
  if (const size_t bad = problems.size()) {
    problems.resize(std::min(bad, kMostProblemsShown));
    Fail(Code::kInvalidArgument, "{}\nNothing was submitted: {} of {} {} cannot be run.",
         Join(problems, "\n"), bad, count, what);
  }
  if (count == 0) Fail(Code::kInvalidArgument, "{} holds no {}", file_name, what);
}

}  // namespace bulkhead
