// What a caller can do with batches, in no protocol's terms.
#pragma once

#include "api/client/batch_draft.h"
#include "api/client/callers.h"
#include "store/store.h"
#include "warmpool/fleet.h"

namespace bulkhead {

class BatchClient {
 public:
  BatchClient(Store& store, Fleet& fleet) : store_(store), fleet_(fleet) {}

  // Before a draft is read. kExhausted if there is no room to store one.
  Task<> RequireRoom(const Tenant& tenant);
  // Ends once the batch is durable.
  Task<Batch> Submit(const Caller& caller, BatchDraft& draft);
  // As soon as it has finished, or else after `wait`.
  Task<Batch> Await(const BatchKey& key, Duration wait);
  Task<> Cancel(const BatchKey& key);
  // `before` is from an earlier page's token.
  Task<BatchList> List(const Tenant& tenant, size_t limit, uint64_t before);

 private:
  Task<> RecordChosenIds(const Tenant& tenant, const BatchRecord& batch);

  Store& store_;
  Fleet& fleet_;
};

// Reads a batch's finished jobs, in order.
class BatchResults {
 public:
  // The most that it holds: a page, and the records that it has read ahead.
  static constexpr size_t kMemory = 4_MiB;

  BatchResults(Store& store, Tenant tenant, const BatchRecord& batch, uint32_t offset)
      : store_(store),
        key_{std::move(tenant), BatchId(batch.batch().id())},
        reader_(*store.blobs, batch),
        total_(batch.batch().total()),
        next_(offset) {}

  // Nothing after the last. Nothing too if the next has not finished, unless it is to `wait`.
  Task<std::optional<JobRecord>> Next(bool wait);

 private:
  Task<> ReadAhead();
  Task<std::optional<JobRecord>> AwaitNext(bool wait);

  Store& store_;
  const BatchKey key_;
  BatchReader reader_;
  const uint32_t total_;
  uint32_t next_;  // The first that is not in `ready_`.
  std::deque<JobRecord> ready_;
  uint32_t at_once_ = 1;  // Grows for as long as all that it reads have finished.
};

}  // namespace bulkhead
