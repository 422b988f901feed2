#include <random>

#include "base/bytes.h"
#include "tests/volumes/volumes_fixture.h"
#include "volumes/retention.h"

namespace bulkhead {
namespace {

void EraseTree(VolumeContents& model, const std::string& top) {
  std::erase_if(model, [&](const auto& each) { return (each.first + '/').starts_with(top + '/'); });
}

void AddParents(VolumeContents& model, const std::string& path) {
  for (Path folder = Path(path).parent_path(); !folder.empty(); folder = folder.parent_path())
    model[folder] = "/";
}

TEST_F(Volumes, RandomChangesAgreeWithAModelThroughPruningAndCollection) {
  std::mt19937 chance(1);
  const auto any_path = [&] {
    std::string path;
    for (uint32_t depth = 1 + chance() % 3; depth > 0; --depth)
      path = JoinPath(path, std::string(1 + chance() % 2 * 200, "ab!"[chance() % 3]));
    return path;
  };
  VolumeContents model;
  int made = 0;
  for (int step = 0; step < 300; ++step) {
    const std::string path = any_path();
    const std::string other = any_path();
    VolumeContents expected = model;
    VolumeCatalog::Change change;
    if (const uint32_t kind = chance() % 8; kind < 4) {
      expected[path] = RandomBytes(chance() % 9000) + std::string(chance() % 2 * 20'000, '\0');
      change = Writing({{path, expected[path]}});
      AddParents(expected, path);
    } else if (kind == 4) {
      change.edit = [&](VolumeEditor& volume, ChunkRef) { return volume.Remove(path); };
      EraseTree(expected, path);
    } else if (kind == 5 && model.contains(path) && model[path] != "/") {
      change.edit = [&](VolumeEditor& volume, ChunkRef) -> Task<> {
        co_await volume.Link(other, (co_await volume.Get(path)).number);
      };
      expected[other] = model[path];
      AddParents(expected, other);
    } else {
      change.edit = [&](VolumeEditor& volume, ChunkRef) { return volume.Move(path, other); };
      EraseTree(expected, path);
      for (const auto& [name, bytes] : model) {
        if ((name + '/').starts_with(path + '/'))
          expected[other + name.substr(path.size())] = bytes;
      }
      AddParents(expected, other);
    }
    const std::string error = ErrorOf(catalog_.Commit(key_, change));
    if (error == "no error") {
      model = expected;
      ++made;
    } else {
      ASSERT_THAT(error, testing::AnyOf(StartsWith("CONFLICT"), StartsWith("NOT_FOUND")));
    }
    if (step % 60 == 59) {
      Prune();
      DropHolds();
      EXPECT_GT(Collect(), 0);
    }
    ASSERT_TRUE(Load() == model) << "step " << step;
  }
  EXPECT_GT(made, 60);

  for (const auto& [path, bytes] : model) {
    if (path.find('/') == path.npos)
      Await(catalog_.Commit(
          key_, {.edit = [&](VolumeEditor& volume, ChunkRef) { return volume.Remove(path); }}));
  }
  EXPECT_EQ(Record().version().entries(), 0);
  EXPECT_EQ(Record().version().size_bytes(), 0);
}

TEST_F(Volumes, AChangeStoresAboutItsOwnSizeWhateverTheVolumeHolds) {
  VolumeContents files = {{"large", RandomBytes(16_MiB)}};
  for (int i = 0; i < 2000; ++i) files[Format("folder{}/file{}", i % 20, i)] = std::to_string(i);
  Write(files);

  // Another process, which has stored none of it.
  ContentStore contents(store_);
  VolumeCatalog other(store_, contents);
  files["large"].replace(3_MiB, 1_MiB, RandomBytes(1_MiB));
  const uint64_t before = StoredBytes();
  Await(other.Commit(key_, Writing({{"large", files["large"]}, {"folder3/new", "x"}})));
  EXPECT_THAT(StoredBytes() - before, AllOf(testing::Gt(1_MiB), testing::Lt(1_MiB + 100_KiB)));
  EXPECT_TRUE(Load()["large"] == files["large"]);
  EXPECT_LT(Write({{"copy", files["large"].substr(4_MiB)}}).stored_bytes(), 200_KiB);
}

TEST_F(Volumes, WritersInSeveralProcessesLoseNothingAndAKeyCountsOnce) {
  const auto write = [&](int writer) -> Task<> {
    ContentStore contents(store_);
    VolumeCatalog own(store_, contents);
    for (int i = 0; i < 4; ++i)
      co_await own.Commit(key_, Writing({{Format("{}-{}", writer, i), "x"}}));
    VolumeCatalog::Change job = Writing({{Format("job-{}", writer), "x"}});
    job.key = "the same job";
    job.key_after = 1;
    co_await own.Commit(key_, job);
  };
  Await(All(write(0), write(1), write(2), write(3)));
  EXPECT_EQ(Load().size(), 17);
  EXPECT_EQ(Record().version().version(), 18);
  EXPECT_EQ(Await(catalog_.History(key_.tenant, Await(catalog_.Get(key_)).value)).size(), 18);
}

TEST_F(Volumes, ASnapshotKeepsTheVersionThatItMountsAndTheRestIsFreed) {
  const VolumeContents mounted = {{"kept", RandomBytes(1_MiB)}};
  Write(mounted);
  SnapshotRecord snapshot;
  *snapshot.mutable_needs()->add_volumes()->mutable_content() = Record().content();
  const SandboxKey sandbox{key_.tenant, SandboxId("s")};
  Await(contents_.Commit(sandbox, snapshot,
                         [](ChunkWriter&, SnapshotContent&) -> Task<> { co_return; }));
  Write({{"later", RandomBytes(4_MiB)}});

  Await(catalog_.Delete(key_));
  DropHolds();
  Collect();
  EXPECT_LT(StoredBytes(), 2_MiB);
  EXPECT_TRUE(Load(snapshot.needs().volumes(0).content()) == mounted);

  Await(contents_.catalog().Abandon(sandbox, WallNow()));
  Collect();
  EXPECT_EQ(StoredBytes(), 0);
}

TEST_F(Volumes, ACollectionInTheMiddleOfAChangeTakesNothingOfIt) {
  const std::string reused = RandomBytes(256_KiB);
  Write({{"old", reused}});
  Await(catalog_.Commit(
      key_, {.edit = [](VolumeEditor& volume, ChunkRef) { return volume.Remove("old"); }}));
  Prune();
  DropHolds();
  const VolumeContents files = {{"again", reused}, {"new", RandomBytes(256_KiB)}};
  VolumeCatalog::Change change = Writing(files);
  change.edit = [&, edit = change.edit](VolumeEditor& volume, ChunkRef staged) -> Task<> {
    ContentStore other(store_);
    co_await CollectChunks(other, key_.tenant);
    co_await edit(volume, staged);
  };
  Await(catalog_.Commit(key_, change));
  Collect();
  EXPECT_TRUE(Load() == files);
}

TEST_F(Volumes, AChangeThatFailsLeavesTheLastVersionAndNoneReachesALaterVolumeOfItsName) {
  Write({{"a", "1"}});
  EXPECT_THAT(ErrorOf(catalog_.Commit(key_, Writing({{"0", "2"}, {"a/b", "3"}}))),
              HasSubstr(R"("/a" is not a folder)"));
  EXPECT_EQ(Load(), (VolumeContents{{"a", "1"}}));
  EXPECT_THAT(ErrorOf(catalog_.Create(key_)), HasSubstr("exists already"));

  VolumeCatalog::Change late = Writing({{"b", "2"}});
  late.owner = Await(catalog_.Get(key_))->owner();
  Await(catalog_.Delete(key_));
  Await(catalog_.Create(key_));
  EXPECT_THAT(ErrorOf(catalog_.Commit(key_, late)), HasSubstr("was deleted"));
  EXPECT_THAT(Load(), IsEmpty());
}

TEST(VolumeRetention, KeepsAnHourTheLastHundredAndWhatAJobMayNeedAgain) {
  const WallTime now = WallNow();
  std::vector<SnapshotRecord> records;
  const auto add = [&](uint32_t number, Duration age) -> SnapshotRecord& {
    SnapshotRecord& record = records.emplace_back();
    record.mutable_snapshot()->set_id(std::to_string(number));
    record.mutable_snapshot()->set_parent_id(std::to_string(number - 1));
    *record.mutable_snapshot()->mutable_created_at() = ToTimestamp(now - age);
    record.mutable_version()->set_version(number);
    return record;
  };
  for (uint32_t number = 1; number <= 102; ++number) add(number, 2h);
  add(103, 1min).set_job_began_at(101);
  add(50, 2h).mutable_snapshot()->set_id("loser");
  add(104, 2h);  // It may count by now.

  EXPECT_THAT(ExpiredVersions(records, "103", false, now), ElementsAre("1", "2", "3", "loser"));
  EXPECT_THAT(ExpiredVersions(records, "103", true, now),
              AllOf(testing::SizeIs(101), Not(testing::Contains("101"))));
  EXPECT_THAT(ExpiredVersions(records, "103", false, now + 31 * 24h),
              AllOf(testing::SizeIs(103), Not(testing::Contains("103"))));
  EXPECT_THAT(ExpiredVersions(records, "gone", true, now), IsEmpty());
}

}  // namespace
}  // namespace bulkhead
