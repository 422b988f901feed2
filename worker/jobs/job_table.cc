#include "worker/jobs/job_table.h"

#include "base/defer.h"
#include "warmpool/worker_links.h"

namespace bulkhead {

Task<WorkerReply> JobTable::Serve(const WorkerRequest& request) {
  const JobKey key{Tenant(request.tenant()), JobId(request.id())};
  context_.admission.NoteClaim(request.claim());
  if (request.has_start_job() && !attempts_.contains(key)) Start(key, request);

  WorkerReply reply;
  if (!attempts_.contains(key)) co_return reply;
  const std::shared_ptr<Attempt> attempt = attempts_.at(key);
  if (request.has_read_output()) co_return co_await attempt->ReadOutput(request.read_output());
  if (request.has_write_input()) co_return co_await attempt->WriteInput(request.write_input());
  reply.set_running(!co_await Within(kWorkerPollTime, attempt->WaitUntilOver()));
  if (!reply.running() && IsFinished(attempt->record()))
    *reply.mutable_finished() = attempt->record();
  co_return reply;
}

void JobTable::Start(const JobKey& key, const WorkerRequest& request) {
  Resources size;
  if (!request.start_job().in_sandbox())
    size = SizeOf(request.size()).Or(DefaultSize(context_.config.worker()));
  size.buffer_mib = request.buffer_mib();
  Admission::Reserved reservation =
      context_.admission.Admit(key.tenant, size, Admission::Purpose::kJob);
  attempts_[key] = std::make_shared<Attempt>(context_, sandboxes_, shared_specs_, worker_, request,
                                             std::move(reservation));
  tasks_.Spawn(Run(attempts_[key]));
}

Task<> JobTable::Run(std::shared_ptr<Attempt> attempt) {
  const Defer forget([&] {
    attempts_.erase(attempt->key());
    job_seconds_.Add(Now(), Seconds(attempt->age()));
    job_time_.Add(attempt->age());
    context_.changed.Notify();
  });
  co_await attempt->Run();
}

// Jobs that still run take at least as long as they have so far.
Duration JobTable::JobTime() const {
  Duration ages{};
  for (const auto& [key, attempt] : attempts_) ages += attempt->age();
  return std::max<Duration>(job_time_.ValueOr(1s),
                            std::chrono::floor<std::chrono::seconds>(ages / std::max(size(), 1U)));
}

}  // namespace bulkhead
