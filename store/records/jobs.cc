#include "store/records/jobs.h"

#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "model/batch_spec.h"
#include "store/encryption/encrypted_blobs.h"

namespace bulkhead {
namespace {

// Anything larger goes to the blob store. A record has both, and is written at each change.
constexpr size_t kInlineSpecBytes = 32_KiB;
constexpr size_t kInlineResultBytes = 64_KiB;

JobRecord NewRecord(const Jobs::Submission& submission) {
  JobRecord record;
  record.mutable_job()->set_id(submission.key.id.str());
  record.mutable_job()->set_created_by(submission.key_id);
  record.set_traceparent(submission.traceparent);
  record.mutable_job()->set_state(Job::QUEUED);
  *record.mutable_job()->mutable_submitted_at() = ToTimestamp(submission.at);
  record.set_submission(RandomNumber());
  record.set_binary_result(submission.binary_result);
  return record;
}

StoredJob IfSameSpec(StoredJob existing, std::string_view digest) {
  RequireSameSpec(existing.value, digest);
  return existing;
}

// Moves output, files, cases and what the compiler said to a result of their own.
Result TakeOutput(Result& result) {
  Result output;
  output.mutable_stdout()->swap(*result.mutable_stdout());
  output.mutable_stderr()->swap(*result.mutable_stderr());
  if (result.has_stdout_base64())
    output.set_allocated_stdout_base64(result.release_stdout_base64());
  if (result.has_stderr_base64())
    output.set_allocated_stderr_base64(result.release_stderr_base64());
  output.mutable_files()->Swap(result.mutable_files());
  output.mutable_cases()->Swap(result.mutable_cases());
  if (result.has_compile()) output.set_allocated_compile(result.release_compile());
  result.set_output_omitted(true);
  return output;
}

}  // namespace

QueuedJob NewQueuedJob(const Jobs::Submission& submission, const CheckedSpec& checked) {
  const JobSpec& spec = checked.spec;
  QueuedJob queued;
  JobRecord& record = *queued.mutable_record() = NewRecord(submission);
  record.set_digest(checked.digest);
  record.set_max_attempts(spec.max_attempts());
  Job& job = *record.mutable_job();
  job.set_priority(spec.priority());
  *job.mutable_labels() = spec.labels();
  job.set_language(spec.language());
  if (RunsInFreshVm(spec)) job.set_template_(spec.template_());

  queued.set_sandbox_id(spec.sandbox_id());
  queued.set_snapshot_id(spec.snapshot_id());
  queued.set_require_microvm(spec.require_microvm());
  for (const VolumeMount& mount : spec.volumes()) queued.add_volumes(mount.name());
  queued.set_template_(spec.template_());
  SetSize(queued, checked.size);
  queued.set_buffer_mib(checked.size.buffer_mib);
  if (spec.has_webhook()) *queued.mutable_webhook() = spec.webhook();
  return queued;
}

void RequireSameSpec(const JobRecord& existing, std::string_view digest) {
  if (existing.digest() == digest) return;
  Fail(Code::kConflict,
       "job {} was submitted with another spec; use a new id or idempotency key for a new job",
       existing.job().id());
}

std::string NewJobBlob(const Tenant& tenant) {
  return EncryptedBlob("jobs", tenant, RandomHex(16));
}

Job WithoutOutput(Job job) {
  if (job.has_result()) TakeOutput(*job.mutable_result());
  return job;
}

Jobs::Jobs(JetStream& jetstream, BlobStore& blobs, const Reserve& reserve, const Quotas& quotas,
           const Config& config)
    : jetstream_(jetstream),
      blobs_(blobs),
      reserve_(reserve),
      queue_(jetstream, quotas),
      config_(std::make_shared<const Config>(config)),
      retention_(std::min<int64_t>(config.jobs().retention_hours(), 1'000'000) * 1h) {}

Task<> Jobs::AddTenant(const Tenant& tenant) {
  co_await records(tenant).Ensure();
  co_await queue_.AddTenant(tenant);
}

Task<CheckedSpec> Jobs::Check(const Tenant& tenant, JobSpec spec) const {
  const size_t size = spec.ByteSizeLong();
  return OffloadIfLarge(size, [tenant, spec = std::move(spec), config = config_]() mutable {
    CheckedSpec checked = CheckSpec(std::move(spec), *config);
    CheckEgress(checked.spec, tenant, config->gateway());
    return checked;
  });
}

Task<StoredJob> Jobs::Submit(const Submission& submission, CheckedSpec checked) {
  const auto& [tenant, id] = submission.key;
  if (submission.may_exist) {
    if (auto existing = co_await Find(submission.key)) {
      co_return IfSameSpec(std::move(*existing), checked.digest);
    }
  }
  reserve_.RequireForRecords();
  QueuedJob queued = NewQueuedJob(submission, checked);
  JobRecord& record = *queued.mutable_record();
  *record.mutable_spec() = co_await StoreSpec(tenant, std::move(checked.spec));
  if (const auto error = co_await Failure(queue_.Push(tenant, queued))) {
    if (!error->transient() && record.spec().has_blob())
      co_await blobs_.Remove(record.spec().blob());
    throw Error(*error);
  }
  co_return IfSameSpec(co_await records(tenant).Create(id.str(), record), checked.digest);
}

Task<StoredJob> Jobs::Reject(const Submission& submission, std::string why) {
  JobRecord record = NewRecord(submission);
  FinishJob(record, UnfinishedResult(Result::REJECTED, std::move(why)), WallNow());
  co_return co_await records(submission.key.tenant).Create(submission.key.id.str(), record);
}

Task<std::optional<StoredJob>> Jobs::Find(const JobKey& key) {
  co_return co_await records(key.tenant).Get(key.id.str());
}

Task<StoredJob> Jobs::Get(const JobKey& key) {
  if (auto found = co_await Find(key)) co_return std::move(*found);
  Fail(Code::kNotFound, "there is no job {}; results are kept for {} hours", Quote(key.id.str()),
       retention_ / 1h);
}

Task<StoredJob> Jobs::Update(const JobKey& key, StoredJob known,
                             const std::function<bool(JobRecord&)>& change) {
  co_return co_await records(key.tenant).Update(key.id.str(), std::move(known), change);
}

Task<StoredJob> Jobs::Finish(const JobKey& key, StoredJob running, Result result,
                             std::optional<Pieces> output) {
  const size_t size = result.ByteSizeLong() + (output ? output->size : 0);
  if (!output && size > kInlineResultBytes)
    output = PiecesOf(TakeOutput(result).SerializeAsString());
  std::string blob;
  if (output) {
    blob = NewJobBlob(key.tenant);
    if (const auto error = co_await Failure(StoreOutput(key, running, blob, *output))) {
      blob.clear();
      result.set_outcome(Result::CANCELLED);
      result.set_error(ToValidUtf8(
          Format("the job was cancelled while its output could not be stored: {}", error->what())));
    }
  }
  const auto finish = [&](JobRecord& record) {
    if (!IsRunning(record, running->job().attempts(), running->worker())) return false;
    record.set_result_blob(blob);
    record.set_result_bytes(size);
    return FinishJob(record, result, WallNow());
  };
  co_return co_await Retry(
      [&]() -> Task<StoredJob> { co_return co_await Update(key, running, finish); });
}

// A full folder or a revoked key is the operator's to mend, and no reason to run the job again.
Task<> Jobs::StoreOutput(const JobKey& key, const StoredJob& running, const std::string& blob,
                         const Pieces& output) {
  std::string logged;
  for (Duration pause = 100ms;; pause = std::min<Duration>(pause * 2, 2s)) {
    const auto error = co_await Failure(blobs_.PutPieces(blob, output));
    if (!error) co_return;
    if (std::exchange(logged, CodeName(error->code())) != CodeName(error->code())) {
      LogWarning("cannot store a job's output, and will keep trying",
                 {{"job", key.id.str()}, {"error", error->what()}});
    }
    const std::optional<StoredJob> job = co_await Retry([&] { return Find(key); });
    const bool wanted = job && !job->value.job().cancel_requested() &&
                        IsRunning(job->value, running->job().attempts(), running->worker());
    if (!wanted) throw Error(*error);
    co_await Sleep(pause);
  }
}

Task<Payload> Jobs::StoreSpec(const Tenant& tenant, JobSpec spec) {
  Payload payload;
  if (spec.ByteSizeLong() <= kInlineSpecBytes) {
    payload.set_bytes(spec.SerializeAsString());
    co_return payload;
  }
  payload.set_blob(NewJobBlob(tenant));
  payload.set_length(spec.ByteSizeLong());
  co_await blobs_.Put(payload.blob(), co_await Offload([spec = std::move(spec)] {
                        return spec.SerializeAsString();
                      }));
  co_return payload;
}

Task<std::string> Jobs::Load(const Payload& payload) {
  if (!payload.has_blob()) co_return payload.bytes();
  co_return co_await (payload.length() == 0
                          ? blobs_.Get(payload.blob())
                          : blobs_.GetRange(payload.blob(), payload.offset(), payload.length()));
}

Task<JobSpec> Jobs::LoadSpec(const JobRecord& record, SharedSpecs* cache) {
  if (!record.has_spec()) Fail(Code::kNotFound, "the job's spec was not kept");
  std::string own = co_await Load(record.spec());
  const std::string& blob = record.shared().blob();
  if (blob.empty()) cache = nullptr;
  const std::string* const known = cache ? cache->Find(blob) : nullptr;
  std::string shared = known ? *known : co_await Load(record.shared());
  if (cache && !known) cache->Put(blob, shared, shared.size());
  const size_t size = own.size() + shared.size();
  co_return co_await OffloadIfLarge(size, [own = std::move(own), shared = std::move(shared)] {
    auto spec = FromBinary<JobSpec>(own);
    return shared.empty() ? spec : WithDefaults(std::move(spec), FromBinary<JobSpec>(shared));
  });
}

Task<Job> Jobs::LoadJob(const JobRecord& record) {
  if (record.result_blob().empty()) co_return record.job();
  std::string output = co_await blobs_.Get(record.result_blob());
  co_return co_await Offload([job = record.job(), output = std::move(output)]() mutable {
    job.mutable_result()->set_output_omitted(false);
    if (!job.mutable_result()->MergeFromString(output))
      Fail(Code::kInternal, "a result is damaged");
    return std::move(job);
  });
}

Task<> Jobs::PublishResult(const Tenant& tenant, const JobRecord& record) {
  Nats& nats = jetstream_.nats();
  const auto encode = [&](const Job& job) {
    return record.binary_result() ? job.SerializeAsString() : ToJson(job);
  };
  std::optional<Job> whole;
  if (record.result_bytes() < nats.max_payload())
    co_await Failure(StoreResult(LoadJob(record), whole));
  std::string message = whole ? encode(*whole) : "";
  if (!whole || message.size() > nats.max_payload()) message = encode(WithoutOutput(record.job()));
  nats.Publish({.subject = Format("bulkhead.results.{}.{}", tenant.str(), record.job().id()),
                .data = std::move(message)});
}

Task<> Jobs::RemoveExpiredBlobs(WallTime now) {
  return blobs_.RemoveIf("jobs", [this, now](const BlobStore::Entry& blob) {
    return now - blob.stored_at > retention_ + 1h;
  });
}

}  // namespace bulkhead
