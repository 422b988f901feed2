#include "base/io/ignore_rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <span>

#include "base/text/text.h"

namespace bulkhead {
namespace {

// Only the latest "**" is ever tried again, so the time is at most the product of the lengths.
bool MatchesBeginning(std::span<const Path> pattern, std::span<const Path> path) {
  std::optional<std::pair<size_t, size_t>> retry;
  for (size_t part = 0, name = 0; part < pattern.size();) {
    if (name < path.size() && pattern[part] == "**") {
      retry = {++part, name};
    } else if (name < path.size() && fnmatch(pattern[part].c_str(), path[name].c_str(), 0) == 0) {
      ++part;
      ++name;
    } else if (retry && retry->second + 1 < path.size()) {
      part = retry->first;
      name = ++retry->second;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

IgnoreRules::IgnoreRules(std::string_view text) {
  const std::string unix_text = ReplaceAll(text, "\r", "\n");
  for (std::string_view line : Split(unix_text, '\n')) {
    line = Trim(line);
    if (line.starts_with('#')) continue;
    Rule rule{.exception = line.starts_with('!')};
    for (const Path& part :
         Path(Trim(line.substr(rule.exception))).lexically_normal().relative_path()) {
      if (!part.empty() && part != ".") rule.parts.push_back(part);
    }
    if (!rule.parts.empty()) rules_.push_back(std::move(rule));
  }
}

bool IgnoreRules::Covers(const Path& path) const {
  const std::vector<Path> parts(path.begin(), path.end());
  bool covered = false;
  for (const Rule& rule : rules_) {
    if (MatchesBeginning(rule.parts, parts)) covered = !rule.exception;
  }
  return covered;
}

bool IgnoreRules::has_exceptions() const { return std::ranges::any_of(rules_, &Rule::exception); }

}  // namespace bulkhead
