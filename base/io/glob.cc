#include "base/io/glob.h"

#include <fnmatch.h>

#include "base/text/text.h"

namespace bulkhead {
namespace {

// Several patterns, which are matched all at once, one name of a path at a time.
class Globs {
 public:
  // In `parts_`: what each pattern wants next.
  using Places = std::set<size_t>;

  explicit Globs(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) {
      const size_t first = parts_.size();
      for (const std::string_view part : Split(pattern, '/')) {
        if (!part.empty() && part != ".") parts_.emplace_back(part);
      }
      parts_.emplace_back();
      Reach(first, start_);
    }
  }

  const Places& start() const { return start_; }

  Places After(const Places& places, const FolderEntry& entry) const {
    // A link to a folder is followed only where a pattern spells it out, so no walk can loop.
    const bool may_descend = entry.kind != FolderEntry::kLinkToFolder;
    Places next;
    for (const size_t place : places) {
      const std::string& part = parts_[place];
      if (part.empty() || part == "**") {
        if (may_descend && (part.empty() || !entry.name.starts_with('.'))) Reach(place, next);
      } else if (entry.name == part || fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) == 0) {
        Reach(place + 1, next);
      }
    }
    return next;
  }

  bool AnyEnds(const Places& places) const {
    return std::ranges::any_of(places, [this](size_t place) { return parts_[place].empty(); });
  }

 private:
  void Reach(size_t place, Places& places) const {
    while (places.insert(place).second && parts_[place] == "**") ++place;
  }

  std::vector<std::string> parts_;  // An empty one ends each pattern.
  Places start_;
};

}  // namespace

std::vector<FolderEntry> ListLocalFolder(const Path& folder) {
  std::vector<FolderEntry> entries;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.is_regular_file(ignored)) {
      entries.push_back({entry.path().filename(), FolderEntry::kFile});
    } else if (entry.is_directory(ignored)) {
      entries.push_back({entry.path().filename(), entry.is_symlink(ignored)
                                                      ? FolderEntry::kLinkToFolder
                                                      : FolderEntry::kFolder});
    }
  }
  return entries;
}

Task<std::set<Path>> MatchFiles(std::vector<std::string> patterns, ListFolder list) {
  const Globs globs(patterns);
  std::set<Path> found;
  for (std::vector<std::pair<Path, Globs::Places>> folders = {{{}, globs.start()}};
       !folders.empty();) {
    const auto [folder, places] = std::move(folders.back());
    folders.pop_back();
    for (const FolderEntry& entry : co_await list(folder)) {
      Globs::Places next = globs.After(places, entry);
      if (entry.kind != FolderEntry::kFile && !next.empty())
        folders.emplace_back(folder / entry.name, std::move(next));
      else if (globs.AnyEnds(next))
        found.insert(folder / entry.name);
    }
  }
  co_return found;
}

}  // namespace bulkhead
