#include "guest/files/watch.h"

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

}  // namespace
}  // namespace bulkhead::guest
