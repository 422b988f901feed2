#include "snapshots/retention.h"

#include "base/messages.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

SnapshotRecord MadeAt(Duration time, Snapshot::Kind kind) {
  SnapshotRecord record;
  record.mutable_snapshot()->set_id(std::to_string(time / 1min));
  record.mutable_snapshot()->set_kind(kind);
  *record.mutable_snapshot()->mutable_created_at() = ToTimestamp(WallTime(time));
  return record;
}

TEST(Retention, TenDaysOfRollingSnapshotsThinToAFewDozenSpanningAWeek) {
  std::vector<SnapshotRecord> all = {MadeAt(0min, Snapshot::MANUAL)};
  const Duration end = 10 * 24h + 1h;
  for (Duration now = 1min; now <= end; now += 1min) {
    all.push_back(MadeAt(now, Snapshot::ROLLING));
    const auto expired = Expired(all, all.back().snapshot().id(), WallTime(now));
    std::erase_if(all, [&](const SnapshotRecord& record) {
      return expired.contains(record.snapshot().id());
    });
  }
  const auto age = [&](size_t i) {
    return WallTime(end) - FromTimestamp(all[i].snapshot().created_at());
  };
  EXPECT_EQ(all[0].snapshot().kind(), Snapshot::MANUAL);
  EXPECT_GT(age(1), 6 * 24h);
  EXPECT_LT(age(1), 7 * 24h);
  EXPECT_EQ(age(all.size() - 10), 9min);
  EXPECT_GT(all.size(), 45);
  EXPECT_LT(all.size(), 60);
}

TEST(Retention, TheHeadStaysHoweverOldAndEvenIfDeleted) {
  std::vector<SnapshotRecord> all = {MadeAt(0min, Snapshot::MANUAL), MadeAt(1min, Snapshot::PAUSE)};
  for (SnapshotRecord& record : all) record.set_deleted(true);
  EXPECT_THAT(Expired(all, "1", WallTime(1000 * 24h)), ElementsAre("0"));
}

}  // namespace
}  // namespace bulkhead
