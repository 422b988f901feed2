// Snapshots of made-up pages, in a real store.
#pragma once

#include "base/crypto.h"
#include "snapshots/collector.h"
#include "snapshots/pages.h"
#include "tests/support/async.h"
#include "tests/support/store_config.h"

namespace bulkhead {

using Contents = std::map<uint32_t, std::string>;  // By page. An empty one is removed.

class Snapshots : public testing::Test {
 protected:
  Snapshots() { Await(store_.Open()); }

  // With these changes to `parent`. `meanwhile` runs once, when they are stored and it is not.
  Task<SnapshotRecord> Save(Contents changes, SnapshotRecord parent = {},
                            std::function<Task<>()> meanwhile = {}) {
    parent.mutable_snapshot()->set_kind(Snapshot::MANUAL);
    co_return co_await contents_.Commit(
        owner_, parent, [&](ChunkWriter& writer, SnapshotContent& content) -> Task<> {
          std::vector<PageRef> pages;
          for (const auto& [number, bytes] : changes)
            pages.push_back({number, bytes.empty() ? ChunkRef() : co_await writer.AddOne(bytes)});
          content.set_memory(ToField(
              co_await UpdatePageTree(writer, FromBytes<ChunkRef>(content.memory()), pages)));
          co_await writer.Flush();
          if (const auto once = std::exchange(meanwhile, {})) co_await once();
        });
  }

  static Task<Contents> Read(const OpenSnapshot& snapshot) {
    Contents contents;
    for (const PageRef& page : co_await FindPages(*snapshot.reader, snapshot.memory()))
      contents[page.number] = co_await snapshot.reader->ReadOne(page.chunk);
    co_return contents;
  }

  // These two as another process would, with nothing cached.
  Task<Contents> Load(SnapshotRecord record) {
    ContentStore other(store_);
    co_return co_await Read(
        {record.content(), co_await other.ReaderOf(owner_.tenant, record.content())});
  }
  Task<size_t> Collect() {
    ContentStore other(store_);
    co_return co_await CollectChunks(other, owner_.tenant);
  }

  Task<> Drop(SnapshotRecord record) {
    co_await catalog_.Delete(owner_.tenant, record.snapshot().id());
    co_await catalog_.Abandon(owner_, WallTime());
  }

  Path LastPackOf(const SnapshotRecord& record) const {
    return folder_ / "blobs/chunks/t" / FromBytes<PackId>(record.content().last_pack()).name();
  }

  uint64_t StoredBytes() {
    uint64_t bytes = 0;
    for (const BlobStore::Entry& blob : Await(store_.blobs->List("chunks"))) bytes += blob.bytes;
    return bytes;
  }

  static Contents RandomPages(uint32_t first, uint32_t count) {
    Contents contents;
    while (count-- > 0) contents[first++] = RandomBytes(kPageBytes);
    return contents;
  }

  LocalServer server_{LocalServer::kNats};
  TemporaryFolder folder_;
  Store store_{StoreConfig(server_, folder_)};
  ContentStore contents_{store_};
  SnapshotCatalog& catalog_ = contents_.catalog();
  const SandboxKey owner_{Tenant("t"), SandboxId("s")};
};

}  // namespace bulkhead
