// Jobs at rest: their queue, their records and their blobs, kept consistent.
//
// A job enters its queue before its record is made, and leaves it only after the record has a
// result and that was published. So whoever dies in between, the queue brings the job back to a
// dispatcher, and the record says which step is next.
#pragma once

#include "base/lru_cache.h"
#include "model/job_spec.h"
#include "model/job_state.h"
#include "store/blobs/blob_store.h"
#include "store/jetstream/bucket.h"
#include "store/records/job_queue.h"
#include "store/reserve.h"

namespace bulkhead {

using StoredJob = Versioned<JobRecord>;

class Jobs {
 public:
  struct Submission {
    JobKey key;
    WallTime at;
    bool binary_result = false;
    bool may_exist = true;  // False for a random id, which spares a lookup.
    std::string key_id;
    std::string traceparent;
  };

  Jobs(JetStream& jetstream, BlobStore& blobs, const Reserve& reserve, const Quotas& quotas,
       const Config& config);

  Task<> AddTenant(const Tenant& tenant);
  JobQueue& queue() { return queue_; }
  Duration retention() const { return retention_; }
  Bucket<JobRecord> records(const Tenant& tenant) {
    return {jetstream_, "jobs_" + tenant.str(), retention_};
  }

  // CheckSpec and CheckEgress, off the loop if the spec is large.
  Task<CheckedSpec> Check(const Tenant& tenant, JobSpec spec) const;

  // Queues the job, or returns it if it exists. kConflict if that job has another spec, and
  // kExhausted if the queue is full or the disk nearly so.
  Task<StoredJob> Submit(const Submission& submission, CheckedSpec checked);
  // Records that a message could not become a job, unless its id is taken. Returns what is there.
  Task<StoredJob> Reject(const Submission& submission, std::string why);

  Task<std::optional<StoredJob>> Find(const JobKey& key);
  // kNotFound if there is none.
  Task<StoredJob> Get(const JobKey& key);
  Task<StoredJob> Update(const JobKey& key, StoredJob known,
                         const std::function<bool(JobRecord&)>& change);
  // Records an attempt's result, unless the attempt was given up meanwhile. Waits through outages,
  // and for as long as the blob store refuses the output, unless the job is cancelled.
  // `output` is what a result with `output_omitted` lacks.
  Task<StoredJob> Finish(const JobKey& key, StoredJob running, Result result,
                         std::optional<Pieces> output = {});

  // As it was checked, with all that it takes from its batch. kNotFound if that is gone.
  using SharedSpecs = LruCache<std::string, std::string>;  // By their batch's blob.
  Task<JobSpec> LoadSpec(const JobRecord& record, SharedSpecs* cache = nullptr);
  // With its output, wherever that is kept.
  Task<Job> LoadJob(const JobRecord& record);
  Task<> PublishResult(const Tenant& tenant, const JobRecord& record);

  Task<> RemoveExpiredBlobs(WallTime now);

 private:
  Task<Payload> StoreSpec(const Tenant& tenant, JobSpec spec);
  Task<std::string> Load(const Payload& payload);
  Task<> StoreOutput(const JobKey& key, const StoredJob& running, const std::string& blob,
                     const Pieces& output);

  JetStream& jetstream_;
  BlobStore& blobs_;
  const Reserve& reserve_;
  JobQueue queue_;
  const std::shared_ptr<const Config> config_;  // For other threads too.
  Duration retention_;
};

// All but where its spec is.
QueuedJob NewQueuedJob(const Jobs::Submission& submission, const CheckedSpec& checked);
// Throws kConflict unless the job was submitted with a spec of that digest.
void RequireSameSpec(const JobRecord& existing, std::string_view digest);
// Where specs and large results are kept. It expires with the records.
std::string NewJobBlob(const Tenant& tenant);

// A job as lists and oversized messages show it.
Job WithoutOutput(Job job);

}  // namespace bulkhead
