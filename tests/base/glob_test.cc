#include "base/io/glob.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(MatchFiles, GlobsAsAShellDoesAndDoesNotLoop) {
  const TemporaryFolder root;
  MakeFolder(root / "d/e");
  for (const char* name : {"a.png", ".hidden.png", "[1].txt", "d/b.png", "d/e/c.png", "d/.rc"})
    WriteFile(root / name, "");
  std::filesystem::create_symlink("..", root / "d/loop");
  const ListFolder list = [&](const Path& folder) -> Task<std::vector<FolderEntry>> {
    co_return ListLocalFolder(root / folder);
  };
  const auto match = [&](const char* pattern) { return Await(MatchFiles({pattern}, list)); };
  EXPECT_THAT(match("./*.png"), ElementsAre("a.png"));
  EXPECT_THAT(match("**/*.png"), ElementsAre("a.png", "d/b.png", "d/e/c.png"));
  EXPECT_THAT(match("d"), ElementsAre("d/.rc", "d/b.png", "d/e/c.png"));
  EXPECT_THAT(match("[1].txt"), ElementsAre("[1].txt"));
  EXPECT_THAT(match("a.png/*"), IsEmpty());
  EXPECT_THAT(match("d/loop/*.png"), ElementsAre("d/loop/a.png"));
}

}  // namespace
}  // namespace bulkhead
