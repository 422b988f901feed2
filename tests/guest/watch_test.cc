#include "guest/files/watch.h"

#include "guest/files/draft.h"
#include "tests/guest/tree_model.h"
#include "tests/support/async.h"

namespace bulkhead::guest {
namespace {

// No notice is read until a whole burst is over, which is the worst that a watch can meet.
TEST(FolderWatch, AgreesWithAModelHoweverFarItLags) {
  const Actor actor(std::to_string(getuid()), /*privileged=*/false);
  for (uint32_t seed = 1; seed <= 5; ++seed) {
    const TemporaryFolder top;
    MakeFolder(top / "in");
    MakeFolder(top / "out");
    FolderWatch watch(actor, top / "in", /*recursive=*/true);
    TreeModel model(seed);
    for (int round = 0; round < 6; ++round) {
      SCOPED_TRACE(Format("seed {}, round {}", seed, round));
      const Command python{.argv = {"python3", "-S"}, .folder = top.path()};
      ASSERT_EQ(Await(Capture(python, model.Change(150))).err, "");
      std::filesystem::permissions(top / "in", std::filesystem::perms::owner_all);
      for (bool more = true; more;) {
        for (const auto& [path, kind, filled] : Await(watch.Next())) {
          more = path != top / "in";
          if (!more) break;
          model.Hear(path.lexically_relative(top.path()),
                     kind == Notice::CREATED   ? FileChange::ADDED
                     : kind == Notice::WRITTEN ? FileChange::MODIFIED
                                               : FileChange::REMOVED);
        }
      }
      model.ExpectHeardAll();
    }
  }
}

TEST(FolderWatch, PassesOverDraftsButNotOverAUsersFileWithTheirPrefix) {
  const Actor actor(std::to_string(getuid()), /*privileged=*/false);
  const TemporaryFolder top;
  FolderWatch watch(actor, top.path(), /*recursive=*/true);
  WriteFile(Draft(top.path()).path(), "gone before its notice is read");
  WriteFile(top / ".bulkhead-notes", "");
  MakeFolder(top / "new");
  WriteFile(top / "new/.bulkhead-cafe", "");
  const Draft unfinished(top / "new");
  WriteFile(unfinished.path(), "");

  std::set<Path> heard;
  for (const FolderWatch::Change& change : Await(watch.Next()))
    heard.insert(change.path.lexically_relative(top.path()));
  EXPECT_THAT(heard, ElementsAre(".bulkhead-notes", "new", "new/.bulkhead-cafe"));
}

}  // namespace
}  // namespace bulkhead::guest
