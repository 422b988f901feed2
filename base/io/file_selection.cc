#include "base/io/file_selection.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <ranges>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

bool HasWildcard(std::string_view text) { return text.find_first_of("*?[") != text.npos; }

// From the top, whatever slashes and dots it is written with.
std::vector<Path> PartsOf(std::string_view pattern) {
  std::vector<Path> parts;
  for (const Path& part : (Path("/") / pattern).lexically_normal().relative_path()) {
    if (!part.empty()) parts.push_back(part);
  }
  if (parts.size() > 256) Fail(Code::kInvalidArgument, "{} has too many parts", Quote(pattern));
  return parts;
}

}  // namespace

bool FileSelection::Add(std::string_view pattern) {
  const size_t pivot = keep_parents_ ? pattern.find("/./") : pattern.npos;
  hidden_parts_ = pivot == pattern.npos ? 0 : PartsOf(pattern.substr(0, pivot)).size();
  std::vector<Path> parts = PartsOf(pattern);
  while (keep_parents_ && !parts.empty() && parts.back() == "**") parts.pop_back();
  const size_t before = pending_.size();
  Match({}, {}, parts);
  return pending_.size() > before || HasWildcard(pattern);
}

std::optional<SelectedFile> FileSelection::Next() {
  while (!pending_.empty()) {
    const Pending next = std::move(pending_.front());
    pending_.pop_front();
    const std::optional<FileFacts> facts = tree_.Find(next.path);
    const bool excluded = next.name != "." && excluded_.Covers(next.name);
    if (!facts || S_ISSOCK(facts->mode) || (excluded && !excluded_.has_exceptions())) continue;
    if (S_ISDIR(facts->mode) && next.with_contents) {
      const std::set<std::string> names = tree_.List(next.path);
      for (const std::string& name : std::views::reverse(names))
        pending_.push_front({Path(next.path) / name, (Path(next.name) / name).lexically_normal()});
    }
    if (!excluded) return SelectedFile{next.path, next.name, *facts, next.alone};
  }
  return std::nullopt;
}

std::optional<Path> FileSelection::Follow(Path folder, const Path& path, int& links) const {
  for (const Path& part : path) {
    if (part == "/" || part == "..") {
      folder = part == "/" ? Path() : folder.parent_path();
    } else if (!part.empty() && part != ".") {
      const std::optional<FileFacts> facts = tree_.Find(folder / part);
      if (!facts || (S_ISLNK(facts->mode) && ++links > 40)) return std::nullopt;
      const auto next = S_ISLNK(facts->mode) ? Follow(folder, facts->target, links) : folder / part;
      if (!next) return std::nullopt;
      folder = *next;
    }
  }
  return folder;
}

void FileSelection::Match(const Path& path, const Path& written, std::span<const Path> pattern) {
  if (++places_tried_ > 500'000) Fail(Code::kInvalidArgument, "the wildcards match too much");
  if (pattern.empty()) return Take(path, written);
  if (const auto facts = tree_.Find(path); !facts || !S_ISDIR(facts->mode)) return;
  const std::string& part = pattern.front().native();
  const std::span<const Path> rest = pattern.subspan(1);
  if (keep_parents_ && part == "**") {
    Match(path, written, rest);
    for (const std::string& name : tree_.List(path)) Match(path / name, written / name, pattern);
    return;
  }
  for (const std::string& name : HasWildcard(part) ? tree_.List(path) : std::set{part}) {
    if ((name != part && fnmatch(part.c_str(), name.c_str(), 0) != 0) || !tree_.Find(path / name))
      continue;
    int links = 0;
    // One that leads nowhere stays a link.
    const auto target = keep_parents_ && rest.empty() ? std::nullopt : Follow(path, name, links);
    places_tried_ +=
        rest.empty() ? 0 : 100 * links;  // Links to their own folder make a tree endless.
    Match(target.value_or(path / name), written / name, rest);
  }
}

void FileSelection::Take(const Path& path, const Path& written) {
  if (!keep_parents_) {
    const bool is_folder = S_ISDIR(tree_.Find(path).value_or(FileFacts()).mode);
    return pending_.push_back({path, is_folder ? "." : written.filename(), !is_folder});
  }
  Path above;
  Path name;
  for (size_t depth = 0; const Path& part : written) {
    if (!name.empty() && parents_.insert(name).second) {
      int links = 0;
      pending_.push_back(
          {.path = Follow({}, above, links).value_or(above), .name = name, .with_contents = false});
    }
    above /= part;
    if (++depth > hidden_parts_) name /= part;
  }
  pending_.push_back({path, name.empty() ? "." : name});
}

}  // namespace bulkhead
