// A batch as it arrives. Its jobs wait in a file, since they may be more than the api's memory, and
// cannot be checked before its defaults have come, which may be last.
#pragma once

#include "api/client/scratch_file.h"
#include "base/http/memory_budget.h"
#include "base/sha256.h"
#include "model/batch_spec.h"

namespace bulkhead {

[[noreturn]] void FailAsTooLargeBatch();

class BatchDraft {
 public:
  BatchDraft(const Path& folder, MemoryAccount account)
      : file_(folder), memory_(std::move(account), Reservation::kRevocable) {}

  // All of a BatchSpec. These throw kInvalidArgument, naming the job, and kTooLarge.
  Task<> ReadJson(const ByteSource& body);
  Task<> Take(BatchSpec whole);

  // Without its jobs.
  BatchSpec& head() { return head_; }
  uint32_t size() const { return size_; }
  // Of all that the user sent. Ask once.
  std::string Digest();

  // In order.
  Task<> ForEachJob(std::function<Task<>(JobSpec)> take);

 private:
  Task<> SetAside(BatchSpec& from, int count);

  ScratchFile file_;
  Reservation memory_;
  std::vector<Extent> groups_;  // Each is a BatchSpec with some of the jobs.
  std::shared_ptr<Sha256> hash_ = std::make_shared<Sha256>();
  BatchSpec head_;
  uint32_t size_ = 0;
};

}  // namespace bulkhead
