#include "model/sandbox_state.h"

#include "base/messages.h"
#include "model/sandbox_spec.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

using enum SandboxState;
using enum SandboxStep;

constexpr std::array kAllSteps = {kResume, kWake,     kPause,    kFreeze, kDisplace,
                                  kCrash,  kShutDown, kRollBack, kDelete};
constexpr WallTime kBirth(1000s);

SandboxRecord After(const std::vector<SandboxStep>& steps, const std::string& spec = "{}") {
  SandboxRecord record = NewSandboxRecord({Tenant("a"), SandboxId("b")},
                                          FromJson<SandboxSpec>(spec), Config(), kBirth);
  for (const SandboxStep step : steps) Apply(record, step, "a reason", kBirth);
  return record;
}

void CheckEveryWayOn(const SandboxRecord& record, int depth) {
  for (const SandboxStep step : kAllSteps) {
    SandboxRecord next = record;
    if (!Allows(record, step)) {
      ASSERT_THAT(ErrorOf([&] { Apply(next, step); }), StartsWith("CONFLICT"));
      ASSERT_EQ(next.DebugString(), record.DebugString());
      continue;
    }
    ASSERT_NE(StateOf(record), kDeleted);
    Apply(next, step);
    const bool runs = StateOf(next) == kRunning;
    if (runs) next.mutable_worker()->set_name("w");
    ASSERT_EQ(next.has_worker(), runs);
    ASSERT_EQ(next.generation(), record.generation() + runs) << "each VM has its own";
    ASSERT_EQ(next.sandbox().access_token().empty(), step == kDelete);
    ASSERT_EQ(next.sandbox().recovery().count() - record.sandbox().recovery().count(),
              step == kCrash || step == kShutDown);
    if (StateOf(record) == kFrozen && step != kResume && step != kDelete)
      ASSERT_EQ(StateOf(next), kFrozen);
    if (depth > 1) CheckEveryWayOn(next, depth - 1);
  }
}

TEST(SandboxLifeCycle, EveryWayThroughItKeepsTheRecordSound) { CheckEveryWayOn(After({}), 5); }

TEST(SandboxLifeCycle, OnlyWhatLostItsWorkerComesBackUnasked) {
  EXPECT_EQ(StateOf(After({kResume, kCrash})), kDisplaced);
  EXPECT_EQ(StateOf(After({kResume, kDisplace, kRollBack})), kDisplaced);
  EXPECT_EQ(StateOf(After({kResume, kDisplace, kPause})), kPaused);
  EXPECT_EQ(StateOf(After({kResume, kShutDown})), kPaused);
}

TEST(SandboxLifeCycle, UseWakesItUnlessItsOwnerOrTheTripwireSaysOtherwise) {
  const std::string heavy_sleeper = R"({"wakeOnUse": false})";
  EXPECT_TRUE(Allows(After({kResume, kPause}), kWake));
  EXPECT_FALSE(Allows(After({kResume, kFreeze}), kWake));
  EXPECT_FALSE(Allows(After({kResume, kPause}, heavy_sleeper), kWake));
  EXPECT_TRUE(Allows(After({kResume, kCrash}, heavy_sleeper), kWake));
}

TEST(SandboxLifeCycle, ItsTimeToLiveIsWoundAgainByAResumeButNotByAMove) {
  SandboxRecord record = After(
      {kResume, kDisplace},
      R"({"ttlMs": 10000, "resumeTtlMs": 300000, "pauseOnExpiry": true, "rebootAfterExpiry": true})");
  const auto end = [&] { return FromTimestamp(record.sandbox().expires_at()); };
  Apply(record, kWake, "", kBirth + 3s);
  EXPECT_EQ(end(), kBirth + 10s);

  Apply(record, kPause, "it expired", kBirth + 10s);
  EXPECT_TRUE(record.sandbox().reboot_on_resume());
  EXPECT_FALSE(Allows(record, kWake));
  Apply(record, kResume, "", kBirth + 1h);
  EXPECT_EQ(end(), kBirth + 1h + 300s);
}

}  // namespace
}  // namespace bulkhead
