#include "guest/files/collect.h"

#include "tests/support/async.h"

namespace bulkhead::guest {
namespace {

TEST(MatchFiles, GlobsAsAShellDoesAndDoesNotLoop) {
  const TemporaryFolder root;
  MakeFolder(root / "d/e");
  for (const char* name : {"a.png", ".hidden.png", "[1].txt", "d/b.png", "d/e/c.png", "d/.rc"})
    WriteFile(root / name, "");
  std::filesystem::create_symlink("..", root / "d/loop");
  const auto match = [&](const char* pattern) { return MatchFiles(root.path(), {pattern}); };
  EXPECT_THAT(match("./*.png"), ElementsAre("a.png"));
  EXPECT_THAT(match("**/*.png"), ElementsAre("a.png", "d/b.png", "d/e/c.png"));
  EXPECT_THAT(match("d"), ElementsAre("d/.rc", "d/b.png", "d/e/c.png"));
  EXPECT_THAT(match("[1].txt"), ElementsAre("[1].txt"));
  EXPECT_THAT(match("a.png/*"), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::guest
