// A volume in a real store.
#pragma once

#include "base/crypto.h"
#include "snapshots/collector.h"
#include "tests/support/async.h"
#include "tests/support/store_config.h"
#include "volumes/catalog.h"
#include "volumes/merge.h"

namespace bulkhead {

// By path. A folder's contents are "/".
using VolumeContents = std::map<std::string, std::string>;

class Volumes : public testing::Test {
 protected:
  Volumes() {
    Await(store_.Open());
    Await(catalog_.Create(key_));
  }

  static VolumeCatalog::Change Writing(VolumeContents files) {
    const auto runs = std::make_shared<std::map<std::string, PageRun>>();
    const auto stage = [=](Stager& stager, VolumeTree& latest) -> Task<> {
      for (const auto& [path, bytes] : files) {
        co_await stager.Begin({}, co_await latest.FileAt(path));
        co_await stager.Write(0, bytes);
        (*runs)[path] = co_await stager.End(bytes.size());
      }
    };
    const auto edit = [=](VolumeEditor& volume, ChunkRef staged) -> Task<> {
      for (const auto& [path, run] : *runs)
        co_await volume.Put(path, NewInode(S_IFREG | 0644), {staged, run.first, run.size});
    };
    return {.stage = stage, .edit = edit};
  }

  VolumeVersion Write(VolumeContents files) {
    return Await(catalog_.Commit(key_, Writing(std::move(files)))).value();
  }

  static Task<> ReadInto(VolumeContents& contents, VolumeTree& tree, std::string path) {
    const ErofsInode inode = co_await tree.Get(path);
    if (!S_ISDIR(inode.mode)) {
      contents[path] = co_await tree.Read(tree.ContentsOf(inode));
      co_return;
    }
    if (!path.empty()) contents[path] = "/";
    for (const auto& [name, entry] : (co_await tree.FolderAt(inode.number))->entries)
      co_await ReadInto(contents, tree, JoinPath(path, name));
  }

  // These two as another process would, with nothing cached.
  VolumeContents Load(const SnapshotContent& content) {
    ContentStore other(store_);
    const OpenSnapshot version{content, Await(other.ReaderOf(key_.tenant, content))};
    VolumeTree tree = TreeOf(version);
    VolumeContents contents;
    Await(ReadInto(contents, tree, ""));
    return contents;
  }
  size_t Collect() {
    ContentStore other(store_);
    return Await(CollectChunks(other, key_.tenant));
  }

  SnapshotRecord Record(uint32_t version = 0) {
    return Await(catalog_.Find(key_, Await(catalog_.Get(key_)).value, version));
  }
  VolumeContents Load(uint32_t version = 0) { return Load(Record(version).content()); }
  void Prune() {
    Await(catalog_.Thin(key_.tenant, Await(catalog_.Get(key_)).value, /*all=*/true, WallNow()));
  }

  // Without waiting for the versions that were opened to be let go.
  void DropHolds() {
    for (const auto& record : Await(contents_.catalog().List(key_.tenant))) {
      if (IsHold(SandboxId(record->snapshot().sandbox_id())))
        Await(contents_.catalog().Erase(key_.tenant, record));
    }
  }

  uint64_t StoredBytes() {
    uint64_t bytes = 0;
    for (const BlobStore::Entry& blob : Await(store_.blobs->List("chunks"))) bytes += blob.bytes;
    return bytes;
  }

  LocalServer server_{LocalServer::kNats};
  TemporaryFolder folder_;
  Store store_{StoreConfig(server_, folder_)};
  ContentStore contents_{store_};
  VolumeCatalog catalog_{store_, contents_};
  const VolumeKey key_{Tenant("t"), VolumeName("v")};
};

}  // namespace bulkhead
