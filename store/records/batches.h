// Batches at rest. The jobs of one are in a single blob, in pages, and get their records only as a
// dispatcher comes to them. So accepting a batch takes three writes, however many jobs it has.
//
// As with a job, a batch enters its queue before its record is made, and leaves it last.
#pragma once

#include "model/batch_spec.h"
#include "schemas/batch_store.pb.h"
#include "store/records/jobs.h"

namespace bulkhead {

using StoredBatch = Versioned<BatchRecord>;

constexpr uint32_t kJobsPerBatchPage = 128;

class Batches {
 public:
  Batches(JetStream& jetstream, Jobs& jobs) : jetstream_(jetstream), jobs_(jobs) {}

  Bucket<BatchRecord> records(const Tenant& tenant) {
    return {jetstream_, "batches_" + tenant.str(), jobs_.retention()};
  }

  // Queues it, once its blob is stored. Returns whichever batch has the id.
  Task<StoredBatch> Submit(const Tenant& tenant, const BatchRecord& record);
  // kNotFound if there is none.
  Task<StoredBatch> Get(const BatchKey& key);

  // These read the record of each batch in the tenant's queue.
  Task<std::vector<BatchRecord>> Unfinished(const Tenant& tenant);
  Task<uint64_t> CountUnfinishedJobs(const Tenant& tenant);

 private:
  JetStream& jetstream_;
  Jobs& jobs_;
};

inline bool IsFinished(const BatchRecord& record) {
  return record.batch().state() == Job::FINISHED;
}

// Of one of its jobs, as far as the record knows.
inline bool HasFinished(const BatchRecord& record, uint32_t index) {
  return index < record.taken() && std::ranges::count(record.open(), index) == 0;
}

// Reads the jobs of a batch, and holds one page of them.
class BatchReader {
 public:
  BatchReader(BlobStore& blobs, BatchRecord record) : blobs_(blobs), record_(std::move(record)) {}

  // One at a time. kNotFound or kDataLoss if the blob has gone.
  Task<QueuedJob> At(uint32_t index);

 private:
  BlobStore& blobs_;
  const BatchRecord record_;
  std::optional<uint32_t> page_number_;
  BatchPage page_;
};

}  // namespace bulkhead
