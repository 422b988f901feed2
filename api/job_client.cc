#include "api/job_client.h"

#include "api/job_watch.h"
#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"

namespace bulkhead {
namespace {

// Long enough for NATS to restart.
constexpr Duration kOutagePatience = 5s;

}  // namespace

Task<Job> JobClient::Submit(const Tenant& tenant, JobSpec spec, Duration wait) {
  static Counter submitted("bulkhead_rest_submissions_total", "Jobs accepted over HTTP.");
  const size_t size = spec.ByteSizeLong();
  CheckedSpec checked =
      co_await OffloadIfLarge(size, [spec = std::move(spec), limits = config_.jobs()]() mutable {
        return CheckSpec(std::move(spec), limits);
      });
  CheckEgress(checked.spec, tenant, config_.gateway());
  co_await Retry([&] { return templates_.Pin(tenant, checked); }, kOutagePatience);
  const std::optional<JobId> chosen = ChosenId(checked.spec);
  Jobs::Submission submission{.key = {tenant, chosen ? *chosen : JobId(RandomHex(12))},
                              .at = WallNow(),
                              .may_exist = chosen.has_value()};
  const auto submit = [&]() -> Task<StoredJob> {
    const Defer may_have_happened([&] { submission.may_exist = true; });
    co_return co_await store_.jobs.Submit(submission, checked);
  };
  StoredJob job = co_await Retry(submit, kOutagePatience);
  submitted.Add();
  LogDebug("accepted a job", {{"tenant", tenant.str()}, {"job", submission.key.id.str()}});
  co_return co_await AwaitResult(submission.key, std::move(job), wait);
}

Task<Job> JobClient::Get(const JobKey& key, Duration wait) {
  // A job that was published on NATS a moment ago may not have its record yet.
  for (const Stopwatch waited; waited.Elapsed() < std::min<Duration>(wait, 300ms);
       co_await Sleep(10ms)) {
    auto job = co_await Retry([&] { return store_.jobs.Find(key); }, kOutagePatience);
    if (job) co_return co_await AwaitResult(key, std::move(*job), wait);
  }
  StoredJob job = co_await Retry([&] { return store_.jobs.Get(key); }, kOutagePatience);
  co_return co_await AwaitResult(key, std::move(job), wait);
}

Task<Job> JobClient::Cancel(const JobKey& key, Duration wait) {
  const auto cancel = [&]() -> Task<StoredJob> {
    co_return co_await store_.jobs.Update(
        key, co_await store_.jobs.Get(key),
        [](JobRecord& record) { return RequestCancel(record, WallNow()); });
  };
  StoredJob job = co_await Retry(cancel, kOutagePatience);
  // A dispatcher publishes this too, but only when the job's turn in the queue comes.
  if (job->job().attempts() == 0 && job->job().result().outcome() == Result::CANCELLED) {
    co_await store_.jobs.PublishResult(key.tenant, job.value);
  }
  co_return co_await AwaitResult(key, std::move(job), wait);
}

Task<JobList> JobClient::List(const Tenant& tenant, const Query& query) {
  constexpr size_t kMostExamined = 5000;  // A filter that matches little gives short pages.
  Bucket<JobRecord> records = store_.jobs.records(tenant);
  JobList list;
  uint64_t before = query.before;
  for (size_t examined = 0; examined < kMostExamined;) {
    const size_t batch = query.state ? 256 : query.limit + 1;
    const std::vector<StoredJob> page = co_await records.Before(before, batch);
    for (const StoredJob& job : page) {
      if (!query.state || job->job().state() == *query.state) {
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

Task<Job> JobClient::AwaitResult(const JobKey& key, StoredJob known, Duration wait) {
  if (wait <= 0ns || IsFinished(known.value)) co_return co_await store_.jobs.LoadJob(known.value);
  JobWatch watch(store_.jobs, key, std::move(known));
  for (const Time end = Now() + wait; !IsFinished(watch.record()) && Now() < end;) {
    co_await watch.AwaitChange(end - Now());
  }
  co_return co_await store_.jobs.LoadJob(watch.record());
}

}  // namespace bulkhead
