#include "guest/layers/changes.h"

#include <sys/xattr.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/io/file_tree.h"
#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

using Folders = std::vector<Path>;

// Those of one name in the layers' folders, down to the first layer in which it is something else.
Folders Descend(const Folders& folders, const Path& name) {
  Folders below;
  for (const Path& folder : folders) {
    struct stat status{};
    if (lstat((folder / name).c_str(), &status) != 0) continue;
    if (!S_ISDIR(status.st_mode)) break;
    below.push_back(folder / name);
  }
  return below;
}

std::set<std::string> NamesIn(const Folders& folders) {
  std::set<std::string> names;
  for (const Path& folder : folders) {
    for (const Path& entry : std::filesystem::directory_iterator(folder))
      names.insert(entry.filename());
  }
  return names;
}

bool IsShownBy(const Folders& folders, const Path& name) {
  for (const Path& folder : folders) {
    if (struct stat status{}; lstat((folder / name).c_str(), &status) == 0)
      return !IsWhiteout(status);
  }
  return false;
}

// Then what it shows of the lower layers lies under its old name.
bool WasRenamed(const Path& folder) {
  return lgetxattr(folder.c_str(), "trusted.overlay.redirect", nullptr, 0) > 0;
}

class ChangeFinder {
 public:
  ChangeFinder(Path wanted, Attributes& attributes)
      : wanted_(std::move(wanted)), attributes_(attributes) {}

  // The folders are those of its parent.
  ErofsEntry Visit(const Path& path, Folders kept, Folders replaced, bool whole) {
    const Path file = wanted_ / path;
    ErofsEntry entry{path.filename()};
    Checked(lstat(file.c_str(), &entry.status), "inspect " + Quote(path.native()));
    if (S_ISLNK(entry.status.st_mode)) entry.target = std::filesystem::read_symlink(file);
    NoteAttributes(path);
    if (!S_ISDIR(entry.status.st_mode)) return entry;

    kept = Descend(kept, entry.name);
    replaced = Descend(replaced, entry.name);
    whole = whole || std::ranges::any_of(replaced, WasRenamed);
    const std::set<std::string> present = NamesIn({file});
    for (const std::string& name : whole ? present : NamesIn(replaced)) {
      if (!present.contains(name)) continue;
      ErofsEntry child = Visit(path / name, kept, replaced, whole);
      if (!S_ISSOCK(child.status.st_mode)) entry.children.push_back(std::move(child));
    }
    for (const std::string& name : NamesIn(kept)) {
      if (!present.contains(name) && IsShownBy(kept, name))
        entry.children.push_back({name, {.st_mode = S_IFCHR}});
    }
    return entry;
  }

 private:
  void NoteAttributes(const Path& path) {
    for (const auto& [name, value] : ReadAttributes(wanted_ / path)) {
      Attributes::Attribute& attribute = *attributes_.add_attributes();
      attribute.set_path(path);
      attribute.set_name(name);
      attribute.set_value(value);
    }
  }

  const Path wanted_;
  Attributes& attributes_;
};

}  // namespace

Changes FindChanges(const Path& wanted, const std::vector<Path>& kept,
                    const std::vector<Path>& replaced) {
  Changes changes;
  changes.tree = ChangeFinder(wanted, changes.attributes).Visit(".", kept, replaced, kept.empty());
  return changes;
}

}  // namespace bulkhead::guest
