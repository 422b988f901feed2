#include "guest/files/collect.h"

#include <fnmatch.h>

#include <span>

#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

void Match(const Path& root, const Path& at, std::span<const std::string> pattern,
           std::set<Path>& found) {
  std::error_code ignored;  // What cannot be read does not match.
  if (pattern.empty() && fs::is_regular_file(root / at, ignored)) found.insert(at);
  const bool any_depth = !pattern.empty() && pattern[0] == "**";
  if (any_depth) Match(root, at, pattern.subspan(1), found);

  for (const auto& entry : fs::directory_iterator(root / at, ignored)) {
    const Path name = entry.path().filename();
    // A link to a folder is followed only where the pattern spells it out, so no walk can loop.
    const bool linked_folder = entry.is_symlink(ignored) && entry.is_directory(ignored);
    if (pattern.empty()) {
      if (!linked_folder) Match(root, at / name, pattern, found);
    } else if (any_depth) {
      if (!linked_folder && !name.native().starts_with('.')) Match(root, at / name, pattern, found);
    } else if (name == pattern[0] || fnmatch(pattern[0].c_str(), name.c_str(), FNM_PERIOD) == 0) {
      Match(root, at / name, pattern.subspan(1), found);
    }
  }
}

}  // namespace

std::set<Path> MatchFiles(const Path& root, const std::vector<std::string>& patterns) {
  std::set<Path> found;
  for (const std::string& pattern : patterns) {
    std::vector<std::string> parts;
    for (const std::string_view part : Split(pattern, '/')) {
      if (!part.empty() && part != ".") parts.emplace_back(part);
    }
    Match(root, {}, parts, found);
  }
  return found;
}

}  // namespace bulkhead::guest
