#include "bench/instant_worker.h"

#include "base/async/combinators.h"
#include "base/crypto.h"

namespace bulkhead {

InstantWorker::InstantWorker(Store& store, Registry& registry, int number, bool keeps_records)
    : store_(store), registry_(registry), keeps_records_(keeps_records) {
  id_.set_name(Format("worker-{}", number));
  id_.set_instance(RandomHex(8));
  offer_.status.set_name(id_.name());
  offer_.status.set_free(64);
  offer_.status.add_templates()->set_name("base");
  offer_.status.mutable_templates(0)->set_ready(16);
  tasks_.Spawn(Run());
}

Task<> InstantWorker::Leave() {
  tasks_.Cancel();
  co_await registry_.Withdraw(id_);
}

Task<> InstantWorker::Run() {
  const auto requests = store_.nats.Subscribe(
      WorkerSubject(id_, "start"),
      [this](NatsMessage request) { tasks_.Spawn(Answer(std::move(request))); });
  for (bool is_new = true;; is_new = false) {
    offer_.seen_claims = std::exchange(seen_claims_, {});
    co_await registry_.Announce(id_, offer_);
    if (is_new || !offer_.seen_claims.empty())
      store_.nats.Publish({.subject = Registry::kRoomSubject});
    if (seen_claims_.empty()) co_await Within(1s, changed_);
  }
}

Task<> InstantWorker::Answer(NatsMessage message) {
  const auto request = FromBinary<StartRequest>(message.data);
  AttemptStatus status;
  *status.mutable_finished() = co_await Finish(request);
  store_.nats.Publish({.subject = message.reply_to, .data = status.SerializeAsString()});
  seen_claims_.push_back(request.claim());
  changed_.Notify();
}

Task<JobRecord> InstantWorker::Finish(const StartRequest& request) {
  const auto begin = [this](JobRecord& record) { return BeginAttempt(record, 1, id_, WallNow()); };
  StoredJob job{request.record(), request.revision()};
  Result result;
  result.set_outcome(Result::EXITED);
  if (!keeps_records_) {
    begin(job.value);
    FinishJob(job.value, result, WallNow());
    co_return job.value;
  }
  const JobKey key{Tenant(request.tenant()), JobId(job->job().id())};
  job = co_await store_.jobs.Update(key, job, begin);
  co_return (co_await store_.jobs.Finish(key, job, result)).value;
}

}  // namespace bulkhead
