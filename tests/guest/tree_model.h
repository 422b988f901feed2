// A model of a watched folder, which makes random changes to it and follows a watch's report.
#pragma once

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "base/io/files.h"
#include "base/text/format.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead {

// Paths begin with "in", which is watched, or with "out", which is beside it.
class TreeModel {
 public:
  explicit TreeModel(uint32_t seed) : random_(seed) {}

  // A Python program that makes the changes, faster than any watch can follow them.
  std::string Change(int count) {
    std::string program = "import os, shutil\n";
    while (count-- > 0) program += ChangeOnce() + '\n';
    return program;
  }

  void Hear(const Path& path, FileChange::Kind kind) {
    EXPECT_TRUE(heard_.contains(path.parent_path())) << path << " is in no folder that is known";
    if (kind == FileChange::REMOVED) std::erase_if(heard_, Within(path));
    if (kind == FileChange::ADDED) heard_.insert(path);
    if (kind != FileChange::REMOVED) touched_.insert(path);
  }

  // Once the watch has reported all.
  void ExpectHeardAll() {
    std::set<Path> watched;
    for (const auto& [path, entry] : entries_) {
      if (!Within("in")(path)) continue;
      watched.insert(path);
      EXPECT_TRUE(!entry.written || touched_.contains(path)) << path << " was written unheard";
    }
    EXPECT_THAT(heard_, testing::ContainerEq(watched));
    for (auto& [path, entry] : entries_) entry.written = false;
    touched_.clear();
  }

 private:
  struct Entry {
    bool folder = true;
    bool written = false;
  };
  struct Within {
    bool operator()(const Path& path) const {
      return std::ranges::mismatch(top, path).in1 == top.end();
    }
    Path top;
  };

  std::string ChangeOnce() {
    // Few names, so that they are used again while notices of their last use are on the way.
    const Path place = Any(/*folder=*/true) / std::string(1, "abc"[random_() % 3]);
    if (entries_.contains(place)) {
      if (!entries_[place].folder && random_() % 2) return Write(place);
      if (random_() % 2) return "";
      const char* call = entries_[place].folder ? "shutil.rmtree" : "os.remove";
      Take(place);
      return Format("{}('{}')", call, place.native());
    }
    if (const Path from = Any(random_() % 4 != 0);
        random_() % 2 && from.has_parent_path() && !Within(from)(place)) {
      for (const auto& [path, entry] : Take(from))
        entries_[place.native() + path.native().substr(from.native().size())] = entry;
      return Format("os.rename('{}', '{}')", from.native(), place.native());
    }
    if (random_() % 3 == 0) return Write(place);
    entries_[place] = {};
    return Format("os.mkdir('{}')", place.native());
  }

  std::string Write(const Path& file) {
    entries_[file] = {.folder = false, .written = true};
    return Format("with open('{}', 'a') as file: file.write('x')", file.native());
  }

  Path Any(bool folder) {
    std::vector<Path> paths = {"in"};
    for (const auto& [path, entry] : entries_) {
      if (entry.folder == folder) paths.push_back(path);
    }
    return paths[random_() % paths.size()];
  }

  std::map<Path, Entry> Take(const Path& top) {
    std::map<Path, Entry> taken;
    for (auto at = entries_.find(top); at != entries_.end() && Within(top)(at->first);)
      taken.insert(entries_.extract(at++));
    return taken;
  }

  std::mt19937 random_;
  std::map<Path, Entry> entries_ = {{"in", {}}, {"out", {}}};
  std::set<Path> heard_ = {"in"};
  std::set<Path> touched_;
};

}  // namespace bulkhead
