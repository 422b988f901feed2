#include "snapshots/recent_chunks.h"

#include <gtest/gtest.h>

namespace bulkhead {
namespace {

TEST(RecentChunks, ForgetsACondemnedPackOfATenantWhoseNameWasUsedBefore) {
  const Tenant tenant("acme");
  RecentChunks recent;
  PackLedger ledger;
  ledger.mutable_condemned()->set_count(5);
  recent.CatchUp(tenant, "the first's key", ledger);

  ledger.Clear();
  const ChunkRef chunk{};
  recent.CatchUp(tenant, "key", ledger);
  recent.Add(tenant, "key", chunk);
  ASSERT_TRUE(recent.Find(tenant, chunk.digest));

  ledger.mutable_condemned()->set_count(1);
  ledger.mutable_condemned()->add_latest(std::string(sizeof chunk.pack, '\0'));
  EXPECT_EQ(recent.CatchUp(tenant, "key", ledger), std::vector{chunk.pack});
  EXPECT_FALSE(recent.Find(tenant, chunk.digest));
}

TEST(RecentChunks, DropsTheChunksOfThePacksThatItIsToForgetAndNoOthers) {
  const Tenant tenant("acme");
  RecentChunks recent;
  recent.CatchUp(tenant, "key", {});
  std::array<ChunkRef, 4> chunks{};
  for (uint32_t number = 0; ChunkRef & chunk : chunks) {
    chunk.pack.number = ++number;
    chunk.digest = Digest::Of(std::to_string(number));
    recent.Add(tenant, "key", chunk);
  }
  recent.Forget({chunks[0].pack, chunks[1].pack, chunks[3].pack});
  for (const ChunkRef& chunk : chunks)
    EXPECT_EQ(recent.Find(tenant, chunk.digest).has_value(), chunk == chunks[2]);
}

}  // namespace
}  // namespace bulkhead
