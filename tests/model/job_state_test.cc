#include "model/job_state.h"

#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

JobRecord QueuedRecord(uint32_t max_attempts) {
  JobRecord record;
  record.mutable_job()->set_state(Job::QUEUED);
  record.set_max_attempts(max_attempts);
  return record;
}

TEST(JobState, ACancelledJobIsNotRerun) {
  JobRecord record = QueuedRecord(3);
  ASSERT_TRUE(BeginAttempt(record, 1, {}, {}));
  ASSERT_TRUE(RequestCancel(record, {}));
  EXPECT_EQ(record.job().state(), Job::RUNNING);
  ASSERT_TRUE(AbandonAttempt(record, 1, {}));
  EXPECT_EQ(record.job().result().outcome(), Result::CANCELLED);
}

TEST(JobState, InAnyOrderOfStepsAResultIsFinalAndAttemptsStayWithinTheirLimit) {
  CheckProperty([](const std::vector<std::pair<uint8_t, uint8_t>>& steps) {
    JobRecord record = QueuedRecord(2);
    for (const auto& [kind, number] : steps) {
      const auto step = [&] {
        if (kind % 16 == 14) return RequestCancel(record, {});
        if (kind % 16 == 15) return FinishJob(record, {}, {});
        return kind % 2 ? BeginAttempt(record, number % 4, {}, {})
                        : AbandonAttempt(record, number % 4, {});
      };
      const JobRecord before = record;
      const bool changed = step();
      RC_ASSERT(changed == (record.SerializeAsString() != before.SerializeAsString()));
      RC_ASSERT(!(changed && IsFinished(before)));
      RC_ASSERT(!step());
      RC_ASSERT(record.job().attempts() <= 2U);
    }
  });
}

}  // namespace
}  // namespace bulkhead
