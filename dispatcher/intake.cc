#include "dispatcher/intake.h"

#include <nlohmann/json.hpp>

#include "base/async/offload.h"
#include "base/log.h"
#include "base/metrics.h"
#include "store/jetstream/consumer.h"
#include "templates/catalog.h"
#include "tracing/span.h"
#include "volumes/catalog.h"

namespace bulkhead {
namespace {

// Reads the top-level names of a job, up to wherever the JSON goes wrong.
JobSpec SalvageJson(std::string_view message) {
  using Json = nlohmann::json;
  JobSpec spec;
  std::string field;
  const auto note = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth != 1 || !value.is_string()) return depth == 0;
    if (event == Json::parse_event_t::key) {
      field = value;
    } else if (field == "id") {
      spec.set_id(value.get<std::string>());
    } else if (field == "idempotencyKey" || field == "idempotency_key") {
      spec.set_idempotency_key(value.get<std::string>());
    }
    return false;  // So that nothing is built.
  };
  std::ignore = Json::parse(message, note, /*allow_exceptions=*/false);
  return spec;
}

JobSpec ParseSpec(std::string_view message) {
  return LooksLikeJson(message) ? FromJson<JobSpec>(message)
                                : FromBinary<JobSpec>(message, UnknownFields::kRefuse);
}

bool IsProtobuf(std::string_view message) {
  JobSpec spec;
  return !LooksLikeJson(message) && !message.empty() && SalvageBinary(message, spec);
}

Task<StoredJob> Admit(Store& store, Placement& placement, const Tenant& tenant,
                      const Consumer::Delivery& delivery) {
  Jobs& jobs = store.jobs;
  const std::string& message = delivery.data();
  const JobId fallback_id = DerivedId("message " + delivery.identity());
  Span span = Span::Entering("receive", delivery.header("traceparent"), Span::Kind::kConsumer);
  span.Set("messaging.system", "nats");
  span.Set("bulkhead.tenant", tenant.str());
  Jobs::Submission submission{.key = {tenant, fallback_id},
                              .at = delivery.stored_at(),
                              .binary_result = IsProtobuf(message),
                              .traceparent = span.traceparent()};
  std::string refusal;
  try {
    CheckedSpec checked = co_await jobs.Check(
        tenant, co_await OffloadIfLarge(message.size(), [message] { return ParseSpec(message); }));
    co_await TemplateCatalog(store).Pin(tenant, checked);
    submission.key.id = ChosenId(checked.spec).value_or(fallback_id);
    auto obstacle = co_await Failure(placement.RequirePossible(checked.size));
    if (!obstacle)
      obstacle = co_await Failure(RequireMountable(store, tenant, checked.spec.volumes()));
    // To wait for room in the quota would hold up all that the tenant has published since.
    if (obstacle && obstacle->code() == Code::kExhausted)
      obstacle = Error(Code::kConflict, obstacle->what());
    if (obstacle && !co_await jobs.Find(submission.key)) throw Error(*obstacle);
    co_return co_await jobs.Submit(submission, std::move(checked));
  } catch (const Error& error) {
    if (error.code() != Code::kInvalidArgument && error.code() != Code::kConflict) throw;
    span.SetError(refusal = error.what());
  }
  submission.key.id = SalvageId(message).value_or(fallback_id);
  StoredJob rejected = co_await jobs.Reject(submission, refusal);
  if (rejected->job().result().error() != refusal) {  // The id is another job's, and stays so.
    submission.key.id = fallback_id;
    rejected = co_await jobs.Reject(submission, refusal);
  }
  LogInfo("rejected a message",
          {{"tenant", tenant.str()}, {"job", rejected->job().id()}, {"error", refusal}});
  co_return rejected;
}

Task<> TakeIn(Store& store, Placement& placement, const Tenant& tenant,
              Consumer::Delivery& delivery) {
  const StoredJob job = co_await Admit(store, placement, tenant, delivery);
  // Also the answer to a repeated submission.
  if (IsFinished(job.value)) co_await store.jobs.PublishResult(tenant, job.value);
  delivery.Ack();
}

}  // namespace

std::optional<JobId> SalvageId(std::string_view message) {
  JobSpec spec;
  if (LooksLikeJson(message)) {
    spec = SalvageJson(message);
  } else {
    SalvageBinary(message, spec);
  }
  if (!spec.id().empty() && !JobId::IsValid(spec.id())) return std::nullopt;
  return ChosenId(spec);
}

Task<> RunIntake(Store& store, Placement& placement, Tenant tenant) {
  Counter taken("bulkhead_nats_submissions_total", "Messages taken from bulkhead.jobs.*.");
  Consumer consumer(store.jetstream, JobQueue::InboxStream(tenant));
  for (;;) {
    const auto delivery = co_await consumer.Next();
    // What fails here is no fault of the message: the queue is full, or a server is away.
    while (const auto error = co_await Failure(TakeIn(store, placement, tenant, *delivery))) {
      Log(error->code() == Code::kExhausted ? LogLevel::kDebug : LogLevel::kWarning,
          "cannot take in a job yet", {{"tenant", tenant.str()}, {"error", error->what()}});
      co_await Sleep(250ms);
    }
    taken.Add({{"tenant", tenant.str()}});
  }
}

}  // namespace bulkhead
