#include <fcntl.h>

#include <random>

#include "tests/snapshots/snapshots_fixture.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

TEST_F(Snapshots, StoreOnlyWhatChangedAndLoadWhole) {
  Contents contents = RandomPages(0, 2000);
  contents[(1U << 30) - 1] = "the last page there can be";
  const SnapshotRecord first = Await(Save(contents));
  const Contents change = RandomPages(1000, 1);
  const SnapshotRecord second = Await(Save(change, first));
  EXPECT_LT(second.snapshot().stored_bytes(), 2 * kPageBytes);
  EXPECT_TRUE(Await(Load(first)) == contents);
  contents[1000] = change.at(1000);
  EXPECT_TRUE(Await(Load(second)) == contents);
  EXPECT_THAT(Await(Load(Await(Save({})))), IsEmpty());
}

TEST_F(Snapshots, ShareChunksWithinATenantAndNotBetweenTwo) {
  const Contents contents = RandomPages(0, 10);
  Await(Save(contents));
  EXPECT_EQ(Await(Save(contents)).snapshot().stored_bytes(), 0);
  const SnapshotRecord others = Await(
      contents_.Commit({Tenant("u"), owner_.id}, {}, [&](ChunkWriter& writer, SnapshotContent&) {
        return Discard(writer.AddOne(contents.at(0)));
      }));
  EXPECT_GT(others.snapshot().stored_bytes(), kPageBytes);
}

TEST_F(Snapshots, StoreNothingForZerosOnADisk) {
  const PageCopies zeros{{7}, Share(OpenFile(folder_ / "zeros", O_RDWR | O_CREAT))};
  SetFileSize(*zeros.file, kPageBytes);
  const SnapshotRecord record = Await(
      contents_.Commit(owner_, {}, [&](ChunkWriter& writer, SnapshotContent& content) -> Task<> {
        content.set_disk(ToField(co_await StorePages(writer, {}, zeros, Absent::kZeros)));
      }));
  EXPECT_EQ(StoredBytes(), 0);
  EXPECT_FALSE(Await(contents_.Open(owner_.tenant, record)).disk());
}

TEST_F(Snapshots, AreInvisibleUntilDurable) {
  const auto fail = []() -> Task<> {
    co_await Yield();
    Fail(Code::kExhausted, "full");
  };
  EXPECT_THAT(ErrorOf(Save(RandomPages(0, 1), {}, fail)), HasSubstr("full"));
  EXPECT_THAT(Await(catalog_.List(owner_.tenant)), IsEmpty());
  EXPECT_EQ(Await(Collect()), 1);
}

TEST_F(Snapshots, CollectionKeepsTheFewLiveChunksOfAPackAgainAndAgain) {
  Contents contents = RandomPages(0, 100);
  SnapshotRecord record = Await(Save(contents));
  const OpenSnapshot reader{record.content(),
                            Await(contents_.ReaderOf(owner_.tenant, record.content()))};
  for (const uint32_t kept : {30, 5}) {
    Contents removals;
    for (uint32_t page = kept; page < 100; ++page) removals[page];
    contents.erase(contents.find(kept), contents.end());
    const SnapshotRecord earlier = std::exchange(record, Await(Save(removals, record)));
    EXPECT_EQ(Await(Collect()), 0);
    Await(Drop(earlier));
    EXPECT_GE(Await(Collect()), 1);
    EXPECT_LT(StoredBytes(), (kept + 1) * (kPageBytes + 100));
    // By a reader that knows only where the pack was before.
    EXPECT_TRUE(Await(Read({record.content(), reader.reader})) == contents);
  }
  Await(Drop(record));
  Await(Collect());
  EXPECT_EQ(StoredBytes(), 0);
}

TEST_F(Snapshots, ACollectionCannotTakeChunksFromASnapshotInProgress) {
  Contents contents = RandomPages(0, 10);
  Await(Drop(Await(Save(contents))));
  contents.merge(RandomPages(10, 10));
  const auto collect = [&]() -> Task<> { EXPECT_EQ(co_await Collect(), 1); };
  EXPECT_TRUE(Await(Load(Await(Save(contents, {}, collect)))) == contents);
}

TEST_F(Snapshots, OneThatIsOpenOutlastsItsDeletion) {
  const Contents contents = RandomPages(0, 10);
  const SnapshotRecord record = Await(Save(contents));
  std::optional<OpenSnapshot> open = Await(contents_.Open(owner_.tenant, record));
  Await(Drop(record));
  EXPECT_EQ(Await(Collect()), 0);
  EXPECT_TRUE(Await(Read(*open)) == contents);
  open.reset();
  EXPECT_TRUE(Eventually([&] { return Await(Collect()) == 1; }));
  EXPECT_THAT(ErrorOf(contents_.Open(owner_.tenant, record)), StartsWith("NOT_FOUND"));
}

TEST_F(Snapshots, OneThatCannotBeReadKeepsItsOwnPacksAndStopsNoCollection) {
  const SnapshotRecord older = Await(Save(RandomPages(0, 10)));
  Contents contents = RandomPages(0, 10);
  const SnapshotRecord parent = Await(Save(contents));
  const Contents change = RandomPages(10, 1);
  const SnapshotRecord child = Await(Save(change, parent));
  const SnapshotRecord newer = Await(Save(RandomPages(0, 10)));
  for (const SnapshotRecord& record : {older, parent, newer}) Await(Drop(record));

  std::filesystem::rename(LastPackOf(child), folder_ / "mislaid");
  EXPECT_EQ(Await(Collect()), 2);
  EXPECT_THAT(ErrorOf(contents_.Open(owner_.tenant, child)),
              AllOf(StartsWith("DATA_LOSS"), HasSubstr("missing")));
  std::filesystem::rename(folder_ / "mislaid", LastPackOf(child));
  contents.insert(*change.begin());
  EXPECT_TRUE(Await(Read(Await(contents_.Open(owner_.tenant, child)))) == contents);
}

TEST_F(Snapshots, APackThatHasGoneIsNoticedByTheCollectorAndBuiltOnByNone) {
  const SnapshotRecord parent = Await(Save(RandomPages(0, 1)));
  Contents changes = RandomPages(1, 1);
  const SnapshotRecord child = Await(Save(changes, parent));
  Await(Drop(parent));
  RemoveTree(LastPackOf(parent));
  EXPECT_TRUE(Await(contents_.BasisFor(owner_.tenant, child.content())));
  Await(Collect());
  EXPECT_FALSE(Await(contents_.BasisFor(owner_.tenant, child.content())));
  EXPECT_THAT(ErrorOf(contents_.Open(owner_.tenant, child)),
              HasSubstr(LastPackOf(parent).filename()));
}

TEST_F(Snapshots, WithoutTheirKeyAreNeitherReadNorCollected) {
  const Contents contents = RandomPages(0, 10);
  const SnapshotRecord record = Await(Save(contents));
  const std::string key = ReadFile(folder_ / "storage.key");
  WriteFile(folder_ / "storage.key", RandomHex(32));
  for (const std::string& error :
       {ErrorOf(Load(record)), ErrorOf(Collect()), ErrorOf(Save(contents))})
    EXPECT_THAT(error, AllOf(StartsWith("PERMISSION_DENIED"), HasSubstr("storage.key")));
  WriteFile(folder_ / "storage.key", key);
  EXPECT_TRUE(Await(Load(record)) == contents);
}

TEST_F(Snapshots, AgreeWithAModelBesideTwoCollectors) {
  size_t removed = 0;
  TaskSet collectors;
  for (int i = 0; i < 2; ++i) {
    collectors.Spawn([&]() -> Task<> {
      for (std::optional<size_t> count;; co_await Sleep(10ms)) {
        if (!co_await Failure(StoreResult(Collect(), count))) removed += *count;
      }
    });
  }
  std::mt19937 random(1);
  const Contents stock = RandomPages(0, 40);
  std::deque<std::pair<SnapshotRecord, Contents>> kept(1);
  kept[0].first = Await(Save({}));
  for (int round = 0; round < 60 || removed < 10; ++round) {
    auto [parent, contents] = kept[random() % kept.size()];
    Contents changes;
    for (int i = 0; i < 6; ++i)
      changes[(random() % 4) << (random() % 3 * 7)] =
          random() % 4 == 0 ? "" : stock.at(random() % 40);
    for (const auto& [page, bytes] : changes)
      bytes.empty() ? void(contents.erase(page)) : void(contents[page] = bytes);
    kept.emplace_back(Await(Save(changes, parent)), contents);
    for (const auto& [record, expected] : kept) ASSERT_TRUE(Await(Load(record)) == expected);
    if (kept.size() < 3) continue;
    Await(Drop(kept.front().first));
    kept.pop_front();
  }
}

TEST(Pack, ShowsNothingAndNoDamagedByteGoesUnnoticed) {
  const SecretKey key(RandomBytes(SecretKey::kBytes));
  const std::vector<std::string> chunks = {std::string(300, 'a'), "a canary"};
  PackBuilder builder(key, {});
  const std::array refs = {builder.Add({}, PackBuilder::Encode(chunks[0])),
                           builder.Add({}, PackBuilder::Encode(chunks[1]))};
  const std::string whole = std::move(builder).Finish();
  const auto unpack = [&](std::string_view pack, size_t i) {
    return UnpackChunk(key, refs.at(i), pack.substr(refs.at(i).offset, refs.at(i).size));
  };
  ASSERT_THAT((std::array{unpack(whole, 0), unpack(whole, 1)}), ElementsAre(chunks[0], chunks[1]));
  EXPECT_LT(whole.size(), 120);
  EXPECT_THAT(whole, Not(HasSubstr("canary")));
  CheckProperty([&] {
    std::string pack = whole;
    char& victim =
        pack[*rc::gen::resize(100, rc::gen::inRange(PackBuilder::kHeaderBytes, pack.size()))];
    victim = *rc::gen::distinctFrom(victim);
    RC_ASSERT(!unpack(pack, 0) || !unpack(pack, 1));
  });
}

}  // namespace

}  // namespace bulkhead
