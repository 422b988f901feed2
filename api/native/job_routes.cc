#include "api/native/event_stream.h"
#include "api/native/routes.h"
#include "base/text.h"

namespace bulkhead {
namespace {

JobKey JobInPath(const Call& call) {
  const std::string& id = call.http.captures.at("id");
  if (!JobId::IsValid(id)) Fail(Code::kNotFound, "there is no job {}", Quote(id));
  return {call.caller.tenant, JobId(id)};
}

Task<HttpResponse> SubmitJob(Call& call) {
  const Duration wait = call.Wait();
  auto spec = co_await call.Body<JobSpec>();
  if (spec.idempotency_key().empty()) spec.set_idempotency_key(call.IdempotencyKey());
  Job job = co_await call.system.jobs.Submit(call.caller.tenant, std::move(spec), wait);
  const std::string location = "/v1/jobs/" + job.id();
  const int status = job.state() == Job::FINISHED ? 200 : 202;
  HttpResponse response = co_await Reply(status, std::move(job));
  response.head.headers.Add("Location", location);
  co_return response;
}

Task<HttpResponse> GetJob(Call& call) {
  co_return co_await Reply(200, co_await call.system.jobs.Get(JobInPath(call), call.Wait()));
}

Task<HttpResponse> CancelJob(Call& call) {
  co_return co_await Reply(200, co_await call.system.jobs.Cancel(JobInPath(call), call.Wait()));
}

Task<HttpResponse> ListJobs(Call& call) {
  JobClient::Query query{.limit = std::clamp<uint64_t>(call.Number("limit", 50), 1, 1000),
                         .before = call.Number("pageToken", UINT64_MAX)};
  if (const auto name = call.Text("state")) {
    if (!Job::State_Parse(ToUpper(*name), &query.state.emplace())) {
      Fail(Code::kInvalidArgument, "unknown state {}; use QUEUED, RUNNING or FINISHED",
           Quote(*name));
    }
  }
  co_return co_await Reply(200, co_await call.system.jobs.List(call.caller.tenant, query));
}

Task<> EmitOutput(OutputFollower& follower, bool follow, const HttpResponse::Emit& emit) {
  while (!follower.finished()) {
    const std::vector<OutputNews> batch = co_await follower.Next();
    for (const OutputNews& news : batch) co_await emit(Serialize(ToEvent(news)));
    if (follower.finished()) break;
    // Without `follow`, go on only while the worker has a backlog.
    if (!follow &&
        std::ranges::none_of(batch, [](const auto& news) { return news.bytes.size() > 60_KiB; })) {
      co_return;
    }
    if (batch.empty()) co_await emit(kServerEventHeartbeat);
  }
  co_await emit(
      Serialize(ServerEvent{"result", ToJson(WithoutOutput(std::move(*follower.finished())))}));
}

Task<HttpResponse> StreamLogs(Call& call) {
  const JobKey key = JobInPath(call);
  const bool follow = call.Flag("follow", true);
  const auto last_event = call.http.head.headers.Get("Last-Event-ID");
  const OutputPosition from = last_event ? OutputPosition::Parse(*last_event) : OutputPosition();
  Store& store = call.system.store;
  const auto follower =
      std::make_shared<OutputFollower>(store, key, co_await store.jobs.Get(key), from);
  co_return EventStream(
      [=](const HttpResponse::Emit& emit) { return EmitOutput(*follower, follow, emit); });
}

}  // namespace

void AddJobRoutes(NativeRoutes& routes) {
  routes.Add("POST", "/v1/jobs", SubmitJob);
  routes.Add("GET", "/v1/jobs", ListJobs);
  routes.Add("GET", "/v1/jobs/{id}", GetJob);
  routes.Add("POST", "/v1/jobs/{id}/cancel", CancelJob);
  routes.Add("GET", "/v1/jobs/{id}/logs", StreamLogs);
}

}  // namespace bulkhead
