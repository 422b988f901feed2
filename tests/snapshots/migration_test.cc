#include "snapshots/migration/migration.h"

#include "tests/snapshots/snapshots_fixture.h"

namespace bulkhead {
namespace {

// `./dev test --upgrade` has the same done to what the release itself wrote.
class Migration : public Snapshots {
 protected:
  // As Bulkhead 0.1 did, for pages below 32.
  SnapshotRecord SaveOld(const Contents& contents) {
    std::string index;
    std::string data;
    const auto add = [&](const std::string& chunk) {
      const std::string digest(BytesOf(Digest::Of(chunk)));
      index += digest;
      AppendLittleEndian<uint32_t>(index, chunk.size());
      data += chunk;
      return digest;
    };
    const auto node = [&](uint32_t mask, const std::string& digests) {
      return add(std::string(BytesOf(mask)) + digests);
    };
    uint32_t mask = 0;
    std::string digests;
    for (const auto& [number, bytes] : contents) {
      mask |= 1U << number;
      digests += add(bytes);
    }
    std::string root = node(mask, digests);
    for (int height = 1; height < 6; ++height) root = node(1, root);

    SnapshotRecord record;
    SnapshotCatalog::Stamp(*record.mutable_snapshot(), owner_.id);
    record.set_memory_digest(root);
    record.set_disk_digest(node(0, ""));
    record.set_devices_digest(add("devices"));
    std::string pack = "BHPK";
    AppendLittleEndian<uint32_t>(pack, 1);
    AppendLittleEndian<uint32_t>(pack, index.size() / 20);
    pack += index;
    pack += BytesOf(Digest::Of(pack));
    Await(store_.blobs->Put(Format("packs/t/{}.pack", record.snapshot().id()), pack + data));
    return Await(catalog_.Write(owner_.tenant, record)).value;
  }

  Contents ReadAsItIsNow(const SnapshotRecord& old) {
    return Await(Load(Await(catalog_.Get(owner_.tenant, old.snapshot().id()))));
  }
  size_t OldPacks() { return Await(store_.blobs->List("packs")).size(); }
};

TEST_F(Migration, HappensToASnapshotThatIsOpened) {
  const Contents contents = RandomPages(3, 20);
  const SnapshotRecord old = SaveOld(contents);
  const OpenSnapshot open = Await(contents_.Open(owner_.tenant, old));
  EXPECT_TRUE(Await(Read(open)) == contents);
  EXPECT_EQ(Await(open.ReadDevices()), "devices");
  // Of the record as someone read it before.
  EXPECT_TRUE(Await(Load(Await(catalog_.Copy(owner_, old, Snapshot::MANUAL)))) == contents);
}

TEST_F(Migration, KeepsWhatSnapshotsShareAndThenRemovesTheOldPacks) {
  Contents later = RandomPages(0, 30);
  const Contents earlier = later;
  later[7] = RandomBytes(kPageBytes);
  const std::array old = {SaveOld(earlier), SaveOld(later)};
  Await(MigrateSnapshots(contents_, owner_.tenant));
  Await(Collect());
  EXPECT_EQ(OldPacks(), 0);
  EXPECT_LT(StoredBytes(), 33 * kPageBytes);
  EXPECT_TRUE(ReadAsItIsNow(old[0]) == earlier);
  EXPECT_TRUE(ReadAsItIsNow(old[1]) == later);
  EXPECT_EQ(Await(catalog_.List(owner_.tenant)).size(), 2);
}

TEST_F(Migration, RemovesNothingWhileASnapshotIsDamaged) {
  const Contents contents = RandomPages(0, 5);
  const SnapshotRecord damaged = SaveOld(RandomPages(0, 5));
  const SnapshotRecord whole = SaveOld(contents);
  const Path pack = folder_ / "blobs/packs/t" / (damaged.snapshot().id() + ".pack");
  std::string bytes = ReadFile(pack);
  bytes[bytes.size() / 2] ^= 1;
  WriteFile(pack, bytes);
  Await(MigrateSnapshots(contents_, owner_.tenant));
  EXPECT_EQ(OldPacks(), 2);
  EXPECT_TRUE(ReadAsItIsNow(whole) == contents);
  EXPECT_THAT(ErrorOf(contents_.Open(owner_.tenant, damaged)), StartsWith("DATA_LOSS"));
}

}  // namespace

}  // namespace bulkhead
