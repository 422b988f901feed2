#include "guest/layers/changes.h"

#include <set>

#include "tests/support/async.h"

namespace bulkhead::guest {
namespace {

// Each path of the layer, with a "-" before one that it removes.
void List(const ErofsEntry& folder, const std::string& prefix, std::set<std::string>& paths) {
  for (const ErofsEntry& child : folder.children) {
    paths.insert((IsWhiteout(child.status) ? "-" : "") + prefix + child.name);
    List(child, prefix + child.name + '/', paths);
  }
}

class LayerChanges : public testing::Test {
 protected:
  void Make(const std::string& tree, std::initializer_list<Path> files) const {
    for (const Path& file : files) {
      MakeFolder((folder_ / tree / file).parent_path());
      WriteFile(folder_ / tree / file, "");
    }
  }

  std::set<std::string> Found(const std::vector<Path>& kept) const {
    std::set<std::string> paths;
    List(FindChanges(folder_ / "wanted", kept, {folder_ / "own"}).tree, "", paths);
    return paths;
  }

  TemporaryFolder folder_;
};

TEST_F(LayerChanges, AreWhatWasWrittenAndAMarkForEachFileThatWasRemoved) {
  Make("image", {"same/a", "emptied/a", "emptied/b/c", "gone/a", "was-a-file"});
  Make("own", {"emptied/new", "was-a-file/a"});
  Make("wanted", {"same/a", "emptied/new", "was-a-file/a"});
  EXPECT_THAT(Found({folder_ / "image"}),
              ElementsAre("-emptied/a", "-emptied/b", "-gone", "emptied", "emptied/new",
                          "was-a-file", "was-a-file/a"));
}

TEST_F(LayerChanges, FollowNoLinkOfAnImageThatAFolderHasReplaced) {
  Make("image", {"real/a"});
  std::filesystem::create_symlink("real", folder_ / "image/link");
  Make("own", {"link/b"});
  Make("wanted", {"real/a", "link/b"});
  EXPECT_THAT(Found({folder_ / "image"}), ElementsAre("link", "link/b"));
}

TEST_F(LayerChanges, AreEverythingOverNoImage) {
  Make("own", {"a"});
  Make("wanted", {"a", "b/c"});
  EXPECT_THAT(Found({}), ElementsAre("a", "b", "b/c"));
}

}  // namespace
}  // namespace bulkhead::guest
