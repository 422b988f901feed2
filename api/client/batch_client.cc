#include "api/client/batch_client.h"

#include "api/client/batch_writer.h"
#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/log.h"
#include "model/job_state.h"
#include "templates/storage_quota.h"

namespace bulkhead {
namespace {

// For a job whose own record cannot tell.
JobRecord Ended(JobRecord queued, Result::Outcome outcome, std::string why) {
  FinishJob(queued, UnfinishedResult(outcome, std::move(why)), WallNow());
  return queued;
}

}  // namespace

Task<> BatchClient::RequireRoom(const Tenant& tenant) { return RequireStorageRoom(store_, tenant); }

Task<Batch> BatchClient::Submit(const Caller& caller, BatchDraft& draft) {
  const Tenant& tenant = caller.tenant;
  const BatchSpec& head = draft.head();
  if (draft.size() == 0) Fail(Code::kInvalidArgument, R"(a batch needs "jobs")");
  CheckDefaults(head.defaults());
  if (head.has_webhook()) CheckWebhook(head.webhook());
  const BatchKey key{tenant, ChosenId(head).value_or(BatchId(RandomHex(12)))};
  const std::string digest = draft.Digest();

  Bucket<BatchRecord> records = store_.batches.records(tenant);
  std::optional<StoredBatch> stored =
      co_await Retry([&] { return records.Get(key.id.str()); }, kNatsRestartTime);
  if (!stored) {
    BatchRecord record = co_await WriteBatch(store_, fleet_.placement(), caller, key.id, draft);
    record.set_digest(digest);
    const auto submit = [&] { return store_.batches.Submit(tenant, record); };
    if (const auto error = co_await Failure(StoreResult(Retry(submit, kNatsRestartTime), stored))) {
      // It may still have been queued, by a try whose answer was lost, and then ends as unreadable.
      if (error->code() == Code::kExhausted) co_await store_.blobs->Remove(record.blob());
      throw Error(*error);
    }
    LogInfo("accepted a batch",
            {{"tenant", tenant.str()}, {"batch", key.id.str()}, {"jobs", draft.size()}});
  }
  if (stored->value.digest() != digest) {
    Fail(Code::kConflict,
         "batch {} was submitted with other jobs; use a new id or idempotency key for a new batch",
         key.id.str());
  }
  co_await RecordChosenIds(tenant, stored->value);
  co_return stored->value.batch();
}

// Any other job is found by its place. These can be found only by their records.
Task<> BatchClient::RecordChosenIds(const Tenant& tenant, const BatchRecord& batch) {
  if (!batch.has_chosen_ids()) co_return;
  Bucket<JobRecord> records = store_.jobs.records(tenant);
  const auto create = [&](JobRecord record) -> Task<> {
    co_await Retry([&] { return records.TryPut(record.job().id(), record, 0); }, kNatsRestartTime);
  };
  BatchReader reader(*store_.blobs, batch);
  for (uint32_t index = batch.taken(); index < batch.batch().total();) {
    std::vector<Task<>> writes;
    for (; index < batch.batch().total() && writes.size() < 64; ++index)
      writes.push_back(create((co_await reader.At(index)).record()));
    co_await All(std::move(writes));
  }
}

Task<Batch> BatchClient::Await(const BatchKey& key, Duration wait) {
  Bucket<BatchRecord> records = store_.batches.records(key.tenant);
  for (const Time end = Now() + wait;;) {
    const StoredBatch stored =
        co_await Retry([&] { return store_.batches.Get(key); }, kNatsRestartTime);
    if (IsFinished(stored.value) || Now() >= end) co_return stored->batch();
    co_await Within(end - Now(), records.AwaitChange(key.id.str(), stored.revision, 0s));
  }
}

Task<> BatchClient::Cancel(const BatchKey& key) {
  const std::function<bool(BatchRecord&)> ask = [](BatchRecord& record) {
    if (IsFinished(record) || record.batch().cancel_requested()) return false;
    record.mutable_batch()->set_cancel_requested(true);
    return true;
  };
  const auto cancel = [&]() -> Task<> {
    co_await store_.batches.records(key.tenant)
        .Update(key.id.str(), co_await store_.batches.Get(key), ask);
  };
  co_await Retry(cancel, kNatsRestartTime);
}

Task<BatchList> BatchClient::List(const Tenant& tenant, size_t limit, uint64_t before) {
  BatchList list;
  const std::vector<StoredBatch> page =
      co_await store_.batches.records(tenant).Before(before, limit + 1);
  for (const StoredBatch& stored : std::span(page).first(std::min(limit, page.size())))
    *list.add_batches() = stored->batch();
  if (page.size() > limit) list.set_next_page_token(std::to_string(page[limit - 1].revision));
  co_return list;
}

Task<std::optional<JobRecord>> BatchResults::Next(bool wait) {
  if (ready_.empty() && next_ < total_) co_await ReadAhead();
  std::optional<JobRecord> record;
  if (!ready_.empty()) {
    record = std::move(ready_.front());
    ready_.pop_front();
  } else if (next_ < total_) {
    record = co_await AwaitNext(wait);
    if (record) ++next_;
  }
  co_return record;
}

Task<> BatchResults::ReadAhead() {
  constexpr uint32_t kMostAtOnce = 16;
  std::vector<std::optional<JobRecord>> found(std::min(at_once_, total_ - next_));
  const auto read = [&](size_t place, JobRecord queued) -> Task<> {
    const JobKey key{key_.tenant, JobId(queued.job().id())};
    auto job = co_await Retry([&] { return store_.jobs.Find(key); }, kNatsRestartTime);
    if (job && IsFinished(job->value) && job->value.digest() == queued.digest())
      found[place] = std::move(job->value);
  };
  std::vector<Task<>> reads;
  reads.reserve(found.size());
  for (uint32_t place = 0; place < found.size(); ++place)
    reads.push_back(read(place, (co_await reader_.At(next_ + place)).record()));
  co_await All(std::move(reads));
  for (std::optional<JobRecord>& record : found) {
    if (!record) break;
    ready_.push_back(std::move(*record));
    ++next_;
  }
  at_once_ = ready_.size() == found.size() ? std::min(2 * at_once_, kMostAtOnce) : 1;
}

Task<std::optional<JobRecord>> BatchResults::AwaitNext(bool wait) {
  const JobRecord queued = (co_await reader_.At(next_)).record();
  const JobKey key{key_.tenant, JobId(queued.job().id())};
  for (bool is_overdue = false;;) {
    auto job = co_await Retry([&] { return store_.jobs.Find(key); }, kNatsRestartTime);
    if (job && job->value.digest() != queued.digest())
      co_return Ended(queued, Result::REJECTED, "another job has taken its id");
    if (job && IsFinished(job->value)) co_return std::move(job->value);
    if (is_overdue)
      co_return Ended(queued, Result::LOST, "its result has expired, or it never ran");
    if (!job) {
      const StoredBatch batch =
          co_await Retry([&] { return store_.batches.Get(key_); }, kNatsRestartTime);
      is_overdue = IsFinished(batch.value) || HasFinished(batch.value, next_);
      if (is_overdue) continue;
    }
    if (!wait) co_return std::nullopt;
    co_await Within(
        10s,
        store_.jobs.records(key.tenant).AwaitChange(key.id.str(), job ? job->revision : 0, 0s));
  }
}

}  // namespace bulkhead
