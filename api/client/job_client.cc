#include "api/client/job_client.h"

#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "volumes/catalog.h"

namespace bulkhead {

Task<StoredJob> JobClient::Submit(const Caller& caller, JobSpec spec) {
  const Tenant& tenant = caller.tenant;
  static Counter submitted("bulkhead_rest_submissions_total", "Jobs accepted over HTTP.");
  CheckedSpec checked = co_await store_.jobs.Check(tenant, std::move(spec));
  co_await Retry([&] { return templates_.Pin(tenant, checked); }, kNatsRestartTime);
  const std::optional<JobId> chosen = ChosenId(checked.spec);
  Jobs::Submission submission{.key = {tenant, chosen ? *chosen : JobId(RandomHex(12))},
                              .at = WallNow(),
                              .may_exist = chosen.has_value(),
                              .key_id = caller.key_id,
                              .traceparent = caller.traceparent};
  // A repeated request gets its job, whatever has become of the fleet or its volumes.
  auto obstacle = co_await Failure(fleet_.placement().RequirePossible(checked.size));
  if (!obstacle)
    obstacle = co_await Failure(RequireMountable(store_, tenant, checked.spec.volumes()));
  if (obstacle && !co_await store_.jobs.Find(submission.key)) throw Error(*obstacle);
  const auto submit = [&]() -> Task<StoredJob> {
    const Defer may_have_happened([&] { submission.may_exist = true; });
    co_return co_await store_.jobs.Submit(submission, checked);
  };
  StoredJob job = co_await Retry(submit, kNatsRestartTime);
  submitted.Add();
  LogDebug("accepted a job", {{"tenant", tenant.str()}, {"job", submission.key.id.str()}});
  co_return job;
}

// A job that its batch has yet to come to gets its record now, and is then like any other.
Task<std::optional<StoredJob>> JobClient::Find(const JobKey& key) {
  std::optional<StoredJob> job = co_await store_.jobs.Find(key);
  const std::optional<BatchPosition> place = BatchPosition::Of(key.id);
  if (job || !place) co_return job;
  const auto batch = co_await store_.batches.records(key.tenant).Get(place->batch.str());
  if (!batch || IsFinished(batch->value) || place->index >= batch->value.batch().total() ||
      HasFinished(batch->value, place->index))
    co_return co_await store_.jobs.Find(key);
  const QueuedJob queued = co_await BatchReader(*store_.blobs, batch->value).At(place->index);
  if (queued.record().job().id() != key.id.str()) co_return std::nullopt;
  co_return co_await store_.jobs.records(key.tenant).Create(key.id.str(), queued.record());
}

Task<StoredJob> JobClient::Get(const JobKey& key, Duration patience) {
  for (const Stopwatch waited;; co_await Sleep(10ms)) {
    auto job = co_await Retry([&] { return Find(key); }, kNatsRestartTime);
    if (job) co_return std::move(*job);
    if (waited.Elapsed() >= std::min<Duration>(patience, 300ms)) break;
  }
  co_return co_await Retry([&] { return store_.jobs.Get(key); }, kNatsRestartTime);
}

Task<JobSpec> JobClient::Spec(const JobKey& key, Reservation& memory) {
  const StoredJob job = co_await Get(key, 0ns);
  const auto size_of = [](const Payload& payload) -> size_t {
    return payload.length() + payload.bytes().size();
  };
  co_await memory.Grow(memory.bytes() + 4 * (size_of(job->spec()) + size_of(job->shared())));
  co_return ForAnotherRun(co_await store_.jobs.LoadSpec(job.value));
}

Task<StoredJob> JobClient::Cancel(const JobKey& key) {
  const auto cancel = [&]() -> Task<StoredJob> {
    co_return co_await store_.jobs.Update(key, co_await Get(key, 0ns), [](JobRecord& record) {
      return RequestCancel(record, WallNow());
    });
  };
  StoredJob job = co_await Retry(cancel, kNatsRestartTime);
  // A dispatcher publishes this too, but only when the job's turn in the queue comes.
  if (job->job().attempts() == 0 && job->job().result().outcome() == Result::CANCELLED) {
    co_await store_.jobs.PublishResult(key.tenant, job.value);
  }
  co_return job;
}

Task<JobInput> JobClient::WriteInput(const JobKey& key, WorkerRequest::WriteInput input) {
  StoredJob job = co_await Get(key, 0ns);
  if (job->job().state() == Job::QUEUED) {
    const std::shared_ptr<JobWatch> watch = Watch(key, job);
    co_await watch->AwaitChange(kWorkerPollTime);
    job.value = watch->record();
  }
  if (job->job().state() == Job::RUNNING) {
    WorkerRequest request = RequestAbout(key);
    input.set_attempt(job->job().attempts());
    *request.mutable_write_input() = std::move(input);
    const WorkerReply reply = co_await fleet_.links().Poll(job->worker(), std::move(request));
    if (reply.running()) co_return reply.input();
    co_await Sleep(100ms);  // The record is about to say what became of the attempt.
  }
  JobInput none;
  none.set_closed(IsFinished(job.value));
  co_return none;
}

std::shared_ptr<JobWatch> JobClient::Watch(const JobKey& key, StoredJob known) {
  const auto entry = watches_.try_emplace({key.tenant, key.id}).first;
  std::shared_ptr<JobWatch> watch = entry->second.lock();
  if (watch) {
    watch->Note(std::move(known));
    return watch;
  }
  watch.reset(new JobWatch(store_.jobs, key, std::move(known)), [this, entry](JobWatch* unused) {
    watches_.erase(entry);
    delete unused;
  });
  entry->second = watch;
  return watch;
}

bool JobClient::Query::Matches(const Job& job) const {
  const auto is_among_its_labels = [&](const auto& label) {
    const auto found = job.labels().find(label.first);
    return found != job.labels().end() && found->second == label.second;
  };
  return (!state || job.state() == state) && (!outcome || job.result().outcome() == outcome) &&
         (!verdict || job.result().verdict() == verdict) &&
         (!batch_id || job.batch_id() == batch_id) &&
         std::ranges::all_of(labels, is_among_its_labels);
}

Task<JobList> JobClient::PageAmong(Bucket<JobRecord> records, const std::set<JobId>& ids,
                                   const Query& query) {
  std::map<uint64_t, Job, std::greater<>> by_revision;
  for (const JobId& id : ids) {
    const auto job = co_await records.Get(id.str());
    if (job && job->revision < query.before && query.Matches(job->value.job()))
      by_revision[job->revision] = job->value.job();
  }
  JobList list;
  for (auto& [revision, job] : by_revision) {
    if (std::cmp_equal(list.jobs_size(), query.limit)) {
      list.set_next_page_token(std::to_string(revision + 1));
      break;
    }
    *list.add_jobs() = std::move(job);
  }
  co_return list;
}

Task<JobList> JobClient::List(const Tenant& tenant, const Query& query) {
  constexpr size_t kMostExamined = 5000;  // A filter that matches little gives short pages.
  constexpr size_t kBatch = 64;           // Each record may hold 64 KiB of output.
  Bucket<JobRecord> records = store_.jobs.records(tenant);
  // A few unfinished jobs may lie among any number of finished ones, but the queue has only them.
  if (query.state == Job::QUEUED || query.state == Job::RUNNING) {
    if (const auto ids = co_await store_.jobs.queue().Unfinished(tenant, 1000))
      co_return co_await PageAmong(records, *ids, query);
  }
  JobList list;
  uint64_t before = query.before;
  for (size_t examined = 0; examined < kMostExamined;) {
    const size_t batch = examined > 0 ? kBatch : std::min(query.limit + 1, kBatch);
    const std::vector<StoredJob> page = co_await records.Before(before, batch);
    for (const StoredJob& job : page) {
      if (query.Matches(job->job())) {
        if (std::cmp_equal(list.jobs_size(), query.limit)) {
          list.set_next_page_token(std::to_string(before));
          co_return list;
        }
        *list.add_jobs() = WithoutOutput(job->job());
      }
      before = job.revision;
    }
    if (page.size() < batch) co_return list;
    examined += page.size();
  }
  list.set_next_page_token(std::to_string(before));
  co_return list;
}

}  // namespace bulkhead
