// What a caller can do with jobs, in no protocol's terms.
#pragma once

#include "api/client/job_watch.h"
#include "store/store.h"
#include "templates/catalog.h"
#include "warmpool/fleet.h"

namespace bulkhead {

class JobClient {
 public:
  struct Query {
    std::optional<Job::State> state;
    size_t limit = 0;
    uint64_t before = UINT64_MAX;  // From an earlier page's token.
  };

  JobClient(Store& store, Fleet& fleet, const Config& config)
      : store_(store), fleet_(fleet), config_(config) {}

  // Ends once the job is durable.
  Task<StoredJob> Submit(const Tenant& tenant, JobSpec spec);
  // With some `patience`, a job that was published on NATS a moment ago is found too.
  Task<StoredJob> Get(const JobKey& key, Duration patience);
  Task<StoredJob> Cancel(const JobKey& key);
  // For a job with `stream_stdin`. Waits a moment if it is queued, or has yet to read what it has.
  Task<JobInput> WriteInput(const JobKey& key, WorkerRequest::WriteInput input);
  // All who watch one job share one copy of its record.
  std::shared_ptr<JobWatch> Watch(const JobKey& key, StoredJob known);
  Task<JobList> List(const Tenant& tenant, const Query& query);

 private:
  static Task<JobList> PageAmong(Bucket<JobRecord> records, const std::set<JobId>& ids,
                                 const Query& query);

  Store& store_;
  Fleet& fleet_;
  TemplateCatalog templates_{store_.jetstream};
  const Config& config_;
  std::map<std::pair<Tenant, JobId>, std::weak_ptr<JobWatch>> watches_;
};

}  // namespace bulkhead
