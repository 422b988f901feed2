#include "base/io/ignore_rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "base/text/text.h"

namespace bulkhead {
namespace {

bool MatchesBeginning(std::span<const Path> pattern, std::span<const Path> path) {
  if (pattern.empty()) return true;
  if (path.empty()) return false;
  if (pattern[0] == "**")
    return MatchesBeginning(pattern.subspan(1), path) || MatchesBeginning(pattern, path.subspan(1));
  return fnmatch(pattern[0].c_str(), path[0].c_str(), 0) == 0 &&
         MatchesBeginning(pattern.subspan(1), path.subspan(1));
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
