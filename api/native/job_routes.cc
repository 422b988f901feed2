#include "api/client/stored_result.h"
#include "api/listing.h"
#include "api/native/event_stream.h"
#include "base/text/text.h"
#include "model/languages.h"

namespace bulkhead {
namespace {

// For a record with its output in it, on its way from NATS into JSON.
constexpr size_t kJobRecordMemory = 512_KiB;

JobKey JobInPath(const Call& call) {
  const std::string& id = call.http.captures.at("id");
  if (!JobId::IsValid(id)) Fail(Code::kNotFound, "there is no job {}", Quote(id));
  return {call.caller.tenant, JobId(id)};
}

Task<HttpResponse> ReplyWithJob(Call& call, int status, JobRecord record, Reservation& memory) {
  if (!call.Flag("output", true)) co_return co_await Reply(status, WithoutOutput(record.job()));
  if (record.result_blob().empty()) co_return co_await Reply(status, record.job());
  memory.Set(0);
  const auto blob = std::make_shared<BlobReader>(*call.system.store.blobs, record.result_blob(),
                                                 Extent{0, UINT64_MAX}, call.http.memory());
  co_await blob->Open();
  co_return StreamedJson(status, [job = record.job(), blob](const HttpResponse::Emit& emit) {
    return WriteJobJson(job, *blob, emit);
  });
}

// Once the job has finished, or else after `wait`. No memory is held meanwhile.
Task<HttpResponse> AwaitJob(Call& call, const JobKey& key, StoredJob known, Reservation& memory,
                            int status_if_unfinished = 200) {
  JobRecord record = known.value;
  if (call.Wait() > 0ns && !IsFinished(record)) {
    memory.Set(0);
    const std::shared_ptr<JobWatch> watch = call.system.jobs.Watch(key, std::move(known));
    co_await Within(call.Wait(), watch->AwaitEnd());
    co_await memory.Grow(kJobRecordMemory);
    record = watch->record();
  }
  const int status = IsFinished(record) ? 200 : status_if_unfinished;
  co_return co_await ReplyWithJob(call, status, std::move(record), memory);
}

// `memory` is what the spec takes, if it is not the request's body.
Task<HttpResponse> Submit(Call& call, JobSpec spec, Reservation& memory) {
  call.Wait();  // A bad parameter is refused before there is a job.
  call.Flag("output", true);
  spec.set_idempotency_key(call.IdempotencyKey(spec.idempotency_key()));
  const StoredJob job = co_await call.system.jobs.Submit(call.caller, std::move(spec));
  memory.Set(0);
  call.http.ReleaseBody();
  const JobKey key{call.caller.tenant, JobId(job->job().id())};
  std::optional<HttpResponse> response;
  const auto error = co_await Failure(StoreResult(AwaitJob(call, key, job, memory, 202), response));
  if (error && error->code() != Code::kExhausted) throw Error(*error);
  // A 429 would say that there is no job, and have the client submit another.
  if (error) response = co_await Reply(202, job->job());
  response->head.headers.Add("Location", "/v1/jobs/" + key.id.str());
  co_return std::move(*response);
}

Task<HttpResponse> SubmitJob(Call& call) {
  Reservation memory(call.http.memory());
  co_return co_await Submit(call, co_await call.Body<JobSpec>(), memory);
}

Task<HttpResponse> GetSpec(Call& call) {
  Reservation memory(call.http.memory());
  co_await memory.Grow(kJobRecordMemory);
  co_return co_await Reply(200, co_await call.system.jobs.Spec(JobInPath(call), memory));
}

Task<HttpResponse> RerunJob(Call& call) {
  Reservation memory(call.http.memory());
  co_await memory.Grow(kJobRecordMemory);
  co_return co_await Submit(call, co_await call.system.jobs.Spec(JobInPath(call), memory), memory);
}

Task<HttpResponse> GetJob(Call& call) {
  const JobKey key = JobInPath(call);
  Reservation memory(call.http.memory());
  co_await memory.Grow(kJobRecordMemory);
  co_return co_await AwaitJob(call, key, co_await call.system.jobs.Get(key, call.Wait()), memory);
}

Task<HttpResponse> CancelJob(Call& call) {
  call.Wait();
  const JobKey key = JobInPath(call);
  Reservation memory(call.http.memory());
  co_await memory.Grow(kJobRecordMemory);
  co_return co_await AwaitJob(call, key, co_await call.system.jobs.Cancel(key), memory);
}

Task<HttpResponse> FeedJob(Call& call) {
  WorkerRequest::WriteInput input;
  input.set_offset(call.Number("offset", 0));
  input.set_close(call.Flag("close", false));
  input.set_bytes(co_await call.http.ReadBody(1_MiB));
  co_return co_await Reply(200,
                           co_await call.system.jobs.WriteInput(JobInPath(call), std::move(input)));
}

Task<HttpResponse> ListJobs(Call& call) {
  const JobClient::Query query{.state = call.Choice<Job::State>("state"),
                               .outcome = call.Choice<Result::Outcome>("outcome"),
                               .verdict = call.Choice<CaseResult::Verdict>("verdict"),
                               .batch_id = call.Text("batchId"),
                               .labels = call.Pairs("labels"),
                               .limit = std::clamp<uint64_t>(call.Number("limit", 50), 1, 1000),
                               .before = call.Number("pageToken", UINT64_MAX)};
  co_return co_await Reply(200, co_await call.system.jobs.List(call.caller.tenant, query));
}

Task<HttpResponse> ListLanguages(Call& call) {
  LanguageList list;
  for (const auto& [name, row] : AllLanguages(call.system.config)) {
    Language& language = *list.add_languages();
    language.set_name(name);
    language.set_filename(row->filename());
    *language.mutable_extensions() = row->extensions();
    language.set_template_(TemplateOfLanguage(name, *row));
    *language.mutable_compile() = row->compile();
    *language.mutable_run() = row->run();
  }
  co_return co_await Reply(200, std::move(list));
}

Task<> EmitOutput(OutputFollower& follower, bool follow, const HttpResponse::Emit& emit) {
  while (!follower.finished()) {
    const std::vector<OutputEvent> batch = co_await follower.Next();
    for (const OutputEvent& news : batch) co_await emit(Serialize(ToEvent(news)));
    if (follower.finished()) break;
    if (!follow && !follower.behind()) co_return;
    if (batch.empty() && !follower.behind()) co_await emit(kServerEventHeartbeat);
  }
  co_await emit(Serialize(ServerEvent{"result", ToJson(*follower.finished())}));
}

Task<HttpResponse> StreamLogs(Call& call) {
  const JobKey key = JobInPath(call);
  const bool follow = call.Flag("follow", true);
  const auto last_event = call.http.head.headers.Get("Last-Event-ID");
  const OutputPosition from = last_event ? OutputPosition::Parse(*last_event) : OutputPosition();
  Reservation memory(call.http.memory());
  co_await memory.Grow(kJobRecordMemory);
  JobClient& jobs = call.system.jobs;
  const auto follower = std::make_shared<OutputFollower>(
      call.system.store, call.system.fleet.links(), key,
      jobs.Watch(key, co_await jobs.Get(key, 0ns)), from, call.http.memory());
  co_return EventStream(
      [=](const HttpResponse::Emit& emit) { return EmitOutput(*follower, follow, emit); });
}

}  // namespace

void AddJobRoutes(NativeRoutes& routes) {
  routes.Add("POST", "/v1/jobs", SubmitJob);
  routes.Add("GET", "/v1/jobs", Listing<ListJobs>);
  routes.Add("GET", "/v1/jobs/{id}", GetJob);
  routes.Add("GET", "/v1/jobs/{id}/spec", GetSpec);
  routes.Add("POST", "/v1/jobs/{id}/rerun", RerunJob);
  routes.Add("POST", "/v1/jobs/{id}/cancel", CancelJob);
  routes.Add("POST", "/v1/jobs/{id}/stdin", FeedJob);
  routes.Add("GET", "/v1/jobs/{id}/logs", StreamLogs);
  routes.Add("GET", "/v1/languages", ListLanguages);
}

}  // namespace bulkhead
