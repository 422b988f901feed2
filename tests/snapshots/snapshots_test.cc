#include <fcntl.h>

#include <random>

#include "base/crypto.h"
#include "snapshots/collector.h"
#include "snapshots/pages.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

using Contents = std::map<uint32_t, std::string>;  // By page.

class Snapshots : public testing::Test {
 protected:
  Snapshots() { Await(nats_.WaitUntilConnected()); }

  // `meanwhile` runs once, when the content is stored and the record is not.
  Task<SnapshotRecord> Save(Contents contents, std::function<Task<>()> meanwhile = {}) {
    SnapshotRecord draft;
    draft.mutable_snapshot()->set_kind(Snapshot::MANUAL);
    co_return co_await catalog_.Commit(
        owner_, draft, [&](ChunkWriter& writer, SnapshotRecord& record) -> Task<> {
          std::vector<PageRef> pages;
          for (const auto& [number, bytes] : contents)
            pages.push_back({number, (co_await writer.Add({bytes})).at(0)});
          record.set_memory(std::string((co_await StorePageTree(pages, writer)).view()));
          record.set_disk(record.memory());
          record.set_devices(record.memory());
          co_await writer.Flush();
          if (const auto once = std::exchange(meanwhile, {})) co_await once();
        });
  }

  Task<Contents> Load(SnapshotRecord record) {
    ChunkStore& chunks = catalog_.chunks(owner_.tenant);
    Contents contents;
    for (const PageRef& page : co_await LoadPageTree(chunks, Digest::From(record.memory()))) {
      contents[page.number] = (co_await chunks.ReadAll({page.digest})).at(0);
    }
    co_return contents;
  }

  Task<> Drop(SnapshotRecord record) {
    co_await catalog_.Delete(owner_.tenant, record.snapshot().id());
    co_await catalog_.Abandon(owner_, WallTime());
  }

  // As another process would, with an index of its own.
  Task<size_t> Collect() {
    SnapshotCatalog other(jetstream_, *blobs_);
    co_return co_await CollectChunks(other, owner_.tenant);
  }

  static Contents RandomPages(uint32_t first, uint32_t count) {
    Contents contents;
    while (count-- > 0) contents[first++] = RandomBytes(kPageBytes);
    return contents;
  }

  LocalServer server_{LocalServer::kNats};
  Nats nats_{server_.url()};
  JetStream jetstream_{nats_};
  TemporaryFolder folder_;
  std::unique_ptr<BlobStore> blobs_ = OpenDirectoryBlobStore(folder_.path());
  SnapshotCatalog catalog_{jetstream_, *blobs_};
  const SandboxKey owner_{Tenant("t"), SandboxId("s")};
};

TEST_F(Snapshots, StoreOnlyWhatChangedAndLoadWhole) {
  Contents contents = RandomPages(0, 2000);
  contents[(1U << 30) - 1] = "the last page there can be";
  Await(Save(contents));
  contents[1000] = RandomBytes(kPageBytes);
  const SnapshotRecord second = Await(Save(contents));
  EXPECT_LT(second.snapshot().stored_bytes(), 2 * kPageBytes);
  EXPECT_TRUE(Await(Load(second)) == contents);
  EXPECT_THAT(Await(Load(Await(Save({})))), IsEmpty());
}

TEST_F(Snapshots, AreInvisibleUntilDurable) {
  const auto fail = []() -> Task<> {
    co_await Yield();
    Fail(Code::kExhausted, "full");
  };
  EXPECT_THAT(ErrorOf(Save(RandomPages(0, 1), fail)), HasSubstr("full"));
  EXPECT_THAT(Await(catalog_.List(owner_.tenant)), IsEmpty());
  EXPECT_EQ(Await(Collect()), 1);
}

TEST_F(Snapshots, CollectionKeepsTheFewLiveChunksOfAPackThatItRemoves) {
  Contents contents = RandomPages(0, 100);
  const SnapshotRecord large = Await(Save(contents));
  contents.erase(contents.find(5), contents.end());
  const SnapshotRecord small = Await(Save(contents));
  EXPECT_EQ(Await(Collect()), 0);
  Await(Drop(large));
  EXPECT_EQ(Await(Collect()), 1);
  EXPECT_TRUE(Await(Load(small)) == contents);  // By an index that still names the old pack.
}

TEST_F(Snapshots, ACollectionCannotTakeChunksFromASnapshotInProgress) {
  Contents contents = RandomPages(0, 10);
  Await(Drop(Await(Save(contents))));
  contents.merge(RandomPages(10, 10));
  const auto collect = [&]() -> Task<> { EXPECT_EQ(co_await Collect(), 2); };
  EXPECT_TRUE(Await(Load(Await(Save(contents, collect)))) == contents);
}

TEST_F(Snapshots, StayWholeBesideTwoCollectors) {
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
  std::deque<std::pair<SnapshotRecord, Contents>> kept;
  for (int round = 0; round < 60 || removed < 10; ++round) {
    Contents contents;
    for (uint32_t page = 0; page < 6; ++page) contents[page] = stock.at(random() % 40);
    kept.emplace_back(Await(Save(contents)), contents);
    for (const auto& [record, expected] : kept) ASSERT_TRUE(Await(Load(record)) == expected);
    if (kept.size() < 3) continue;
    Await(Drop(kept.front().first));
    kept.pop_front();
  }
}

TEST(Pack, NoDamagedByteGoesUnnoticed) {
  const std::vector<std::string> chunks = {std::string(300, 'a'), "short"};
  PackBuilder builder;
  for (const std::string& chunk : chunks) builder.Add(Digest::Of(chunk), chunk);
  const std::string whole = builder.Finish();
  const auto unpack = [](std::string_view pack) {
    std::vector<std::string> found;
    for (const PackEntry& entry : ParsePackIndex(pack))
      found.push_back(UnpackChunk(entry, pack.substr(entry.offset, entry.size)));
    return found;
  };
  ASSERT_EQ(unpack(whole), chunks);
  EXPECT_LT(whole.size(), 120);
  CheckProperty([&] {
    std::string pack = whole;
    char& victim = pack[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, pack.size()))];
    victim = *rc::gen::distinctFrom(victim);
    if (!ErrorOf([&] { unpack(pack); }).starts_with("DATA_LOSS")) RC_ASSERT(unpack(pack) == chunks);
  });
}

TEST(ScanPages, CopiesOnlyThePagesThatDiffer) {
  const TemporaryFolder folder;
  const PageFile disk{Share(OpenFile(folder / "disk", O_RDWR | O_CREAT)), 0, 1_MiB};
  SetFileSize(*disk.file, disk.size);
  const auto scan = [&](const KnownPages& before) {
    return ScanPages(disk, DataExtents(disk.file->get()), Scanned::kAllData, before, folder.path());
  };
  for (const uint64_t page : {1, 2, 200}) WriteAt(disk.file->get(), page * kPageBytes, "a");
  const PageScan first = scan({});
  EXPECT_EQ(first.changed.size(), 3);
  WriteAt(disk.file->get(), 1 * kPageBytes, std::string(1, '\0'));
  WriteAt(disk.file->get(), 200 * kPageBytes, "b");
  const PageScan second = scan(first.pages);
  EXPECT_EQ(second.pages.size(), 2);
  EXPECT_THAT(second.changed, ElementsAre(1));
  EXPECT_EQ(ReadAt(second.copies->get(), 0, 1), "b");
}

}  // namespace
}  // namespace bulkhead
