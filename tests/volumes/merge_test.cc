#include "tests/volumes/volumes_fixture.h"

namespace bulkhead {
namespace {

class Merging : public Volumes {
 protected:
  // A machine that has mounted the latest version. Empty contents remove a path.
  struct Writer {
    VolumeCatalog::Version mounted;
    std::map<std::string, uint64_t> last_saved;
  };

  Writer Mount() { return {Await(catalog_.Open(key_, 0))}; }

  std::vector<std::string> Save(Writer& writer, const VolumeContents& files) {
    VolumeTree mounted = TreeOf(*writer.mounted);
    PathChanges changes;
    const uint64_t stamp = RandomNumber();
    const auto stage = [&](Stager& stager, VolumeTree&) -> Task<> {
      for (const auto& [path, bytes] : files) {
        PathChange& change =
            changes[path] = {.last_saved = std::exchange(writer.last_saved[path], stamp)};
        change.file = changes.size();
        if (bytes.empty()) continue;
        change.attributes = (co_await mounted.Find(path)).value_or(NewInode(0));
        change.attributes.mode = bytes == "/" ? S_IFDIR | 0755 : S_IFREG | 0644;
        if (bytes != "/") change.contents = co_await stager.Add(bytes);
      }
    };
    const auto edit = [&](VolumeEditor& volume, ChunkRef staged) {
      return Merge(volume, mounted, changes, staged);
    };
    const VolumeVersion version =
        Await(catalog_.Commit(key_, {.stage = stage, .edit = edit, .stamp = stamp}))
            .value_or(VolumeVersion());
    return {version.conflicts().begin(), version.conflicts().end()};
  }
};

TEST_F(Merging, ChangesToDifferentFilesAndToOnesOwnAreNoConflict) {
  Write({{"a", "0"}, {"b", "0"}, {"d/c", "0"}});
  Writer one = Mount();
  Writer other = Mount();
  EXPECT_THAT(Save(one, {{"a", "1"}, {"same", "s"}, {"d/c", ""}, {"d", "file"}}), IsEmpty());
  EXPECT_THAT(Save(other, {{"b", ""}, {"same", "s"}}), IsEmpty());
  EXPECT_THAT(Save(one, {{"a", "2"}}), IsEmpty());
  EXPECT_EQ(Load(), (VolumeContents{{"a", "2"}, {"d", "file"}, {"same", "s"}}));
}

TEST_F(Merging, TheLaterChangeTakesTheNameAndTheOtherIsKeptBesideIt) {
  Write({{"a", "0"}});
  Writer one = Mount();
  Writer other = Mount();
  Save(one, {{"a", "1"}, {"x", "file"}, {"y/z", "deep"}});
  EXPECT_THAT(Save(other, {{"a", "2"}, {"x/z", "deep"}, {"y", "file"}}),
              ElementsAre("/a.conflict-4", "/x.conflict-4", "/y.conflict-4"));
  EXPECT_EQ(Load(), (VolumeContents{{"a", "2"},
                                    {"a.conflict-4", "1"},
                                    {"x", "/"},
                                    {"x/z", "deep"},
                                    {"x.conflict-4", "file"},
                                    {"y", "file"},
                                    {"y.conflict-4", "/"},
                                    {"y.conflict-4/z", "deep"}}));
}

TEST_F(Merging, ARemovalSparesWhatItsMakerHasNotSeen) {
  Write({{"d/old", "0"}, {"changed", "0"}});
  Writer remover = Mount();
  Write({{"d/new", "1"}, {"changed", "1"}});
  EXPECT_THAT(Save(remover, {{"d/old", ""}, {"d", ""}, {"changed", ""}}),
              ElementsAre("/d", "/changed"));
  EXPECT_EQ(Load(), (VolumeContents{{"changed", "1"}, {"d", "/"}, {"d/new", "1"}}));
}

TEST_F(Merging, AFileThatWasOnlyOpenedUndoesNothingAndMakesNoVersion) {
  Write({{"database", "0"}});
  Writer reader = Mount();
  Write({{"database", "1"}});
  EXPECT_THAT(Save(reader, {{"database", "0"}}), IsEmpty());
  EXPECT_EQ(Load(), (VolumeContents{{"database", "1"}}));
  EXPECT_EQ(Record().version().version(), 3);
}

}  // namespace
}  // namespace bulkhead
