#include "bench/instant_worker.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/defer.h"

namespace bulkhead {

InstantWorker::InstantWorker(Store& store, Registry& registry, int number, bool keeps_records)
    : store_(store), registry_(registry), keeps_records_(keeps_records) {
  id_.set_name(Format("worker-{}", number));
  id_.set_instance(RandomHex(8));
  offer_.status.set_name(id_.name());
  offer_.default_size = DefaultSize(store.config.worker());
  offer_.free = {1 << 10, 1 << 20, 1 << 20};
  offer_.free_jobs = 64;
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
  Fd listener = Listen("127.0.0.1:0");
  WorkerLease lease;
  lease.set_address(LocalEndpoint(listener).ToString());
  lease.set_token(handshake_.pass().token);
  co_await lease_.Acquire(id_, lease);
  // Dispatchers read it for the address. What it costs to keep a lease is no part of a dispatch.
  const auto stay_findable = [&]() -> Task<> {
    for (;;) {
      co_await Sleep(Leases::kTerm / 3);
      if (links_ == 0) co_await lease_.Acquire(id_, lease);
    }
  };
  co_await All(stay_findable(), KeepAnnouncing(),
               ServeConnections(std::move(listener), 16, [this](Fd socket) {
                 return Discard(Failure(ServeLink(std::move(socket))));
               }));
}

Task<> InstantWorker::KeepAnnouncing() {
  for (bool is_new = true;; is_new = false) {
    offer_.seen_claims = std::exchange(seen_claims_, {});
    co_await registry_.Announce(id_, offer_);
    if (is_new || !offer_.seen_claims.empty())
      store_.nats.Publish({.subject = Registry::kRoomSubject});
    if (seen_claims_.empty()) co_await Within(1s, changed_);
  }
}

Task<> InstantWorker::ServeLink(Fd socket) {
  const std::unique_ptr<Stream> channel = co_await handshake_.Admit(std::move(socket));
  ++links_;
  const Defer unlink([this] { --links_; });
  Link link(Link::Side::kResponder, 4096);
  const auto accept = [&]() -> Task<> {
    for (;;) tasks_.Spawn(Answer(co_await link.Accept()));
  };
  co_await Race(link.Serve(*channel), accept());
}

Task<> InstantWorker::Answer(std::unique_ptr<Stream> stream) {
  MessageStream dispatcher(std::move(stream), 1_MiB);
  const auto request = co_await dispatcher.Expect<WorkerRequest>();
  WorkerReply reply;
  if (request.has_start_job()) *reply.mutable_finished() = co_await Finish(request);
  co_await dispatcher.Send(reply);
  dispatcher.stream().CloseWrite();
  seen_claims_.push_back(request.claim());
  changed_.Notify();
}

Task<JobRecord> InstantWorker::Finish(const WorkerRequest& request) {
  const auto begin = [this](JobRecord& record) { return BeginAttempt(record, 1, id_, WallNow()); };
  StoredJob job{request.start_job().record(), request.revision()};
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
