// What a caller can do with jobs, in no protocol's terms.
#pragma once

#include "api/client/callers.h"
#include "api/client/job_watch.h"
#include "base/http/memory_budget.h"
#include "store/store.h"
#include "templates/catalog.h"
#include "warmpool/fleet.h"

namespace bulkhead {

class JobClient {
 public:
  struct Query {
    bool Matches(const Job& job) const;

    std::optional<Job::State> state;
    std::optional<Result::Outcome> outcome;
    std::optional<CaseResult::Verdict> verdict;
    std::optional<std::string> batch_id;
    std::map<std::string, std::string> labels;
    size_t limit = 0;
    uint64_t before = UINT64_MAX;  // From an earlier page's token.
  };

  JobClient(Store& store, Fleet& fleet) : store_(store), fleet_(fleet) {}

  // Ends once the job is durable.
  Task<StoredJob> Submit(const Caller& caller, JobSpec spec);
  // With some `patience`, a job that was published on NATS a moment ago is found too.
  Task<StoredJob> Get(const JobKey& key, Duration patience);
  // As it can be submitted again. `memory` grows to hold it.
  Task<JobSpec> Spec(const JobKey& key, Reservation& memory);
  Task<StoredJob> Cancel(const JobKey& key);
  // For a job with `stream_stdin`. Waits a moment if it is queued, or has yet to read what it has.
  Task<JobInput> WriteInput(const JobKey& key, WorkerRequest::WriteInput input);
  // All who watch one job share one copy of its record.
  std::shared_ptr<JobWatch> Watch(const JobKey& key, StoredJob known);
  Task<JobList> List(const Tenant& tenant, const Query& query);

 private:
  Task<std::optional<StoredJob>> Find(const JobKey& key);
  static Task<JobList> PageAmong(Bucket<JobRecord> records, const std::set<JobId>& ids,
                                 const Query& query);

  Store& store_;
  Fleet& fleet_;
  TemplateCatalog templates_{store_};
  std::map<std::pair<Tenant, JobId>, std::weak_ptr<JobWatch>> watches_;
};

}  // namespace bulkhead
