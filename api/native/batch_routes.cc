#include "api/client/stored_result.h"
#include "api/listing.h"
#include "api/native/routes.h"
#include "base/async/combinators.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

BatchKey BatchInPath(const Call& call) {
  const std::string& id = call.http.captures.at("id");
  if (!BatchId::IsValid(id)) Fail(Code::kNotFound, "there is no batch {}", Quote(id));
  return {call.caller.tenant, BatchId(id)};
}

Task<Batch> ReadAndSubmit(Call& call) {
  if (call.http.content_length() > kMaxBatchBytes) FailAsTooLargeBatch();
  co_await call.system.batches.RequireRoom(call.caller.tenant);
  BatchDraft draft(call.system.config.storage().data_dir(), call.http.memory());
  if (call.HasBinaryBody()) {
    co_await draft.Take(co_await call.Body<BatchSpec>());
  } else {
    co_await draft.ReadJson([&] { return call.http.ReadSome(); });
  }
  draft.head().set_idempotency_key(call.IdempotencyKey(draft.head().idempotency_key()));
  co_return co_await call.system.batches.Submit(call.caller, draft);
}

Task<HttpResponse> SubmitBatch(Call& call) {
  const Duration wait = call.Wait();
  Batch batch = co_await ReadAndSubmit(call);
  call.made = {batch.id()};
  call.http.ReleaseBody();
  const BatchKey key{call.caller.tenant, BatchId(batch.id())};
  if (wait > 0ns) batch = co_await call.system.batches.Await(key, wait);
  HttpResponse response = co_await Reply(batch.state() == Job::FINISHED ? 200 : 202, batch);
  response.head.headers.Add("Location", "/v1/batches/" + key.id.str());
  co_return response;
}

Task<HttpResponse> GetBatch(Call& call) {
  co_return co_await Reply(200, co_await call.system.batches.Await(BatchInPath(call), call.Wait()));
}

Task<HttpResponse> CancelBatch(Call& call) {
  call.Wait();
  co_await call.system.batches.Cancel(BatchInPath(call));
  co_return co_await GetBatch(call);
}

Task<HttpResponse> ListBatches(Call& call) {
  co_return co_await Reply(
      200, co_await call.system.batches.List(call.caller.tenant,
                                             std::clamp<uint64_t>(call.Number("limit", 50), 1, 200),
                                             call.Number("pageToken", UINT64_MAX)));
}

// One whose output has gone is given without it, so that those after it can still be read.
Task<> EmitJob(BlobStore& blobs, const JobRecord& record, MemoryAccount memory,
               const HttpResponse::Emit& emit) {
  if (record.result_blob().empty()) co_return co_await emit(ToJson(record.job()) + '\n');
  BlobReader blob(blobs, record.result_blob(), {0, UINT64_MAX}, std::move(memory));
  const std::optional<Error> error = co_await Failure(blob.Open());
  if (error && error->code() != Code::kNotFound && error->code() != Code::kDataLoss)
    throw Error(*error);
  co_await (error ? emit(ToJson(record.job())) : WriteJobJson(record.job(), blob, emit));
  co_await emit("\n");
}

Task<HttpResponse> StreamResults(Call& call) {
  const BatchKey key = BatchInPath(call);
  const bool follow = call.Flag("follow", true);
  const uint32_t offset = call.SmallNumber("offset").value_or(0);
  const uint64_t limit = call.Number("limit", UINT64_MAX);
  Store& store = call.system.store;
  const auto results = std::make_shared<BatchResults>(
      store, key.tenant, (co_await store.batches.Get(key)).value, offset);
  HttpResponse response{.head = {.status = 200}, .held = BatchResults::kMemory, .backlog = 0};
  response.head.headers.Add("Content-Type", "application/x-ndjson");
  response.stream = [=, &store,
                     memory = call.http.memory()](const HttpResponse::Emit& emit) -> Task<> {
    Semaphore sending(1);  // A write must not be cancelled halfway.
    // A line may begin with spaces, which keep a proxy from taking a long job for a dead server.
    const auto beat = [&]() -> Task<> {
      for (co_await Sleep(10s);; co_await Sleep(10s)) {
        const auto turn = co_await sending.Acquire();
        co_await emit(" ");
      }
    };
    for (uint64_t count = 0; count < limit; ++count) {
      std::optional<JobRecord> record;
      Semaphore::Permit turn;
      const auto read = [&]() -> Task<> {
        record = co_await results->Next(follow);
        turn = co_await sending.Acquire();
      };
      co_await Race(read(), beat());
      if (!record) co_return;
      co_await EmitJob(*store.blobs, *record, memory, emit);
    }
  };
  co_return response;
}

}  // namespace

void AddBatchRoutes(NativeRoutes& routes) {
  routes.Add("POST", "/v1/batches", SubmitBatch);
  routes.Add("GET", "/v1/batches", Listing<ListBatches>);
  routes.Add("GET", "/v1/batches/{id}", GetBatch);
  routes.Add("POST", "/v1/batches/{id}/cancel", CancelBatch);
  routes.Add("GET", "/v1/batches/{id}/results", StreamResults);
}

}  // namespace bulkhead
