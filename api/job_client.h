// What a caller can do with jobs, in no protocol's terms.
#pragma once

#include "store/store.h"
#include "templates/catalog.h"

namespace bulkhead {

class JobClient {
 public:
  struct Query {
    std::optional<Job::State> state;
    size_t limit = 0;
    uint64_t before = UINT64_MAX;  // From an earlier page's token.
  };

  JobClient(Store& store, const Config& config) : store_(store), config_(config) {}

  // Ends once the job is durable. Like Get, it then waits up to `wait` for the result.
  Task<Job> Submit(const Tenant& tenant, JobSpec spec, Duration wait);
  Task<Job> Get(const JobKey& key, Duration wait);
  Task<Job> Cancel(const JobKey& key, Duration wait);
  Task<JobList> List(const Tenant& tenant, const Query& query);

 private:
  Task<Job> AwaitResult(const JobKey& key, StoredJob known, Duration wait);

  Store& store_;
  TemplateCatalog templates_{store_.jetstream};
  const Config& config_;
};

}  // namespace bulkhead
