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
  recent.CatchUp(tenant, "key", ledger);
  EXPECT_FALSE(recent.Find(tenant, chunk.digest));
}

}  // namespace
}  // namespace bulkhead
