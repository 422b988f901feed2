#include "store/records/batches.h"

#include "base/text/text.h"

namespace bulkhead {

Task<StoredBatch> Batches::Submit(const Tenant& tenant, const BatchRecord& record) {
  co_await jobs_.queue().Push(tenant, QueueLane::kBatches, ToStored(record));
  co_return co_await records(tenant).Create(record.batch().id(), record);
}

Task<StoredBatch> Batches::Get(const BatchKey& key) {
  if (auto found = co_await records(key.tenant).Get(key.id.str())) co_return std::move(*found);
  Fail(Code::kNotFound, "there is no batch {}; results are kept for {} hours", Quote(key.id.str()),
       jobs_.retention() / 1h);
}

Task<std::vector<BatchRecord>> Batches::Unfinished(const Tenant& tenant) {
  std::set<std::string> ids;
  co_await jobs_.queue().Read(tenant, QueueLane::kBatches, [&](std::string_view message) {
    ids.insert(FromStored<BatchRecord>(message).batch().id());
  });
  std::vector<BatchRecord> unfinished;
  for (const std::string& id : ids) {
    std::optional<StoredBatch> found = co_await records(tenant).Get(id);
    if (found && !IsFinished(found->value)) unfinished.push_back(std::move(found->value));
  }
  co_return unfinished;
}

Task<uint64_t> Batches::CountUnfinishedJobs(const Tenant& tenant) {
  uint64_t count = 0;
  for (const BatchRecord& record : co_await Unfinished(tenant))
    count += record.batch().total() - record.batch().finished();
  co_return count;
}

Task<QueuedJob> BatchReader::At(uint32_t index) {
  if (const uint32_t number = index / kJobsPerBatchPage; number != page_number_) {
    const int entry = static_cast<int>(number);
    page_ = FromStored<BatchPage>(co_await blobs_.GetRange(
        record_.blob(), record_.page_offsets().at(entry), record_.page_lengths().at(entry)));
    page_number_ = number;
  }
  const int place = static_cast<int>(index % kJobsPerBatchPage);
  if (place >= page_.jobs_size()) Fail(Code::kDataLoss, "the batch's blob is damaged");
  QueuedJob job = page_.jobs(place);
  if (record_.has_shared()) *job.mutable_record()->mutable_shared() = record_.shared();
  co_return job;
}

}  // namespace bulkhead
