#include "api/client/batch_writer.h"

#include <unordered_map>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "templates/catalog.h"
#include "volumes/catalog.h"

namespace bulkhead {
namespace {

constexpr size_t kMostNamedJobs = 20;
constexpr size_t kLargestSpecInPage = 2_KiB;
// What cannot be shared is checked and stored for each job.
constexpr uint64_t kMostRepeatedBytes = 1024_MiB;

bool IsTheJobsFault(const Error& error) {
  return error.code() == Code::kInvalidArgument || error.code() == Code::kConflict ||
         error.code() == Code::kTooLarge;
}

class BatchWriter {
 public:
  BatchWriter(Store& store, Placement& placement, const Caller& caller, const BatchId& id)
      : store_(store), placement_(placement), caller_(caller), key_{caller.tenant, id} {}

  Task<BatchRecord> Write(BatchDraft& draft) {
    Begin(draft.head(), draft.size());
    co_await ShareDefaults(std::move(*draft.head().mutable_defaults()));
    uint32_t index = 0;
    co_await draft.ForEachJob([&](JobSpec job) -> Task<> {
      Note(index, co_await Failure(Add(index, std::move(job))));
      ++index;
      if (index % kJobsPerBatchPage == 0 || index == draft.size()) co_await EndPage();
    });
    if (bad_jobs_ > 0) {
      Fail(*first_code_, "{}\nNothing was submitted: {} of {} jobs cannot be run.",
           Join(problems_, "\n"), bad_jobs_, draft.size());
    }
    record_.mutable_volumes()->Assign(volumes_.begin(), volumes_.end());
    record_.set_has_chosen_ids(!chosen_.empty());
    co_await store_.blobs->PutPieces(record_.blob(), blob_.pieces());
    co_return record_;
  }

 private:
  void Begin(const BatchSpec& head, uint32_t total) {
    Batch& batch = *record_.mutable_batch();
    batch.set_id(key_.id.str());
    batch.set_state(Job::QUEUED);
    batch.set_total(total);
    batch.set_created_by(caller_.key_id);
    *batch.mutable_labels() = head.defaults().labels();
    *batch.mutable_submitted_at() = ToTimestamp(submitted_at_);
    if (head.has_webhook()) *record_.mutable_webhook() = head.webhook();
    record_.set_submission(RandomNumber());
    record_.set_blob(NewJobBlob(key_.tenant));
  }

  Task<> ShareDefaults(JobSpec defaults) {
    outline_ = std::move(defaults);
    JobSpec shared = TakeShared(outline_);
    if (outline_.ByteSizeLong() * record_.batch().total() > kMostRepeatedBytes) {
      Fail(Code::kTooLarge,
           "the defaults have too many variables, files or cases for {} jobs; send fewer jobs, or "
           "put the files in a volume",
           record_.batch().total());
    }
    shared_bytes_ = shared.ByteSizeLong();
    if (shared_bytes_ == 0) co_return;
    auto [bytes, digest] = co_await Offload([shared = std::move(shared)] {
      std::string canonical = ToCanonicalBinary(shared);
      std::string hash = Sha256Hex(canonical);
      return std::pair(std::move(canonical), std::move(hash));
    });
    shared_digest_ = std::move(digest);
    *record_.mutable_shared() = co_await Place(std::move(bytes));
  }

  Task<> Add(uint32_t index, JobSpec job) {
    if (job.ByteSizeLong() + shared_bytes_ > kMaxRequestBytes)
      Fail(Code::kTooLarge, "with its defaults it is over {} MiB", kMaxRequestBytes / 1_MiB);
    const int own_files = job.files_size();
    const int own_cases = job.cases_size();
    CheckedSpec checked =
        co_await store_.jobs.Check(key_.tenant, WithDefaults(std::move(job), outline_));
    co_await PinAndRequireResources(checked);
    if (shared_bytes_ > 0) checked.digest = Sha256Hex(checked.digest + shared_digest_);
    checked.size.buffer_mib += 2 * shared_bytes_ / 1_MiB;

    const std::optional<JobId> chosen = ChosenId(checked.spec);
    const JobKey key{key_.tenant, chosen.value_or(BatchPosition{key_.id, index}.job_id())};
    if (chosen) NoteChosenId(index, key.id, checked.digest);
    QueuedJob queued = NewQueuedJob({.key = key,
                                     .at = submitted_at_,
                                     .key_id = caller_.key_id,
                                     .traceparent = caller_.traceparent},
                                    checked);
    JobRecord& record = *queued.mutable_record();
    record.set_submission(record_.submission());
    record.mutable_job()->set_batch_id(key_.id.str());
    record_.set_priority(std::max(record_.priority(), checked.spec.priority()));

    JobSpec& own = checked.spec;
    own.mutable_files()->DeleteSubrange(own_files, own.files_size() - own_files);
    own.mutable_cases()->DeleteSubrange(own_cases, own.cases_size() - own_cases);
    *record.mutable_spec() = co_await Place(own.SerializeAsString());
    *page_.add_jobs() = std::move(queued);
  }

  // Each question is asked once, so all jobs of a template get the same version of it.
  Task<> PinAndRequireResources(CheckedSpec& job) {
    const std::string name = job.spec.template_();
    if (!templates_.contains(name))
      templates_.emplace(name, co_await catalog_.Resolve(key_.tenant, name));
    catalog_.Pin(templates_.at(name), job);
    if (!sizes_.contains(job.size)) co_await placement_.RequirePossible(job.size);
    sizes_.insert(job.size);
    for (const VolumeMount& mount : job.spec.volumes()) {
      const auto use = std::tuple(mount.name(), mount.version(), mount.read_only());
      if (!mounts_.contains(use))
        co_await RequireMountable(store_, key_.tenant, job.spec.volumes());
      mounts_.insert(use);
      volumes_.insert(mount.name());
    }
  }

  void NoteChosenId(uint32_t index, const JobId& id, const std::string& digest) {
    const std::hash<std::string> hash;
    if (chosen_.emplace(hash(id.str()), hash(digest)).first->second != hash(digest))
      Fail(Code::kConflict, "an earlier job has the same id or idempotency key, and another spec");
    lookups_.push_back(RequireNoOtherJob(index, id, digest));
  }

  Task<> RequireNoOtherJob(uint32_t index, JobId id, std::string digest) {
    const auto turn = co_await lookup_turns_.Acquire();
    const auto require = [&]() -> Task<> {
      if (const auto existing = co_await store_.jobs.Find({key_.tenant, id}))
        RequireSameSpec(existing->value, digest);
    };
    Note(index, co_await Failure(require()));
  }

  void Note(uint32_t index, const std::optional<Error>& error) {
    if (!error) return;
    if (!IsTheJobsFault(*error)) throw Error(*error);
    if (!first_code_) first_code_ = error->code();
    if (++bad_jobs_ <= kMostNamedJobs)
      problems_.push_back(Format("jobs[{}]: {}", index, error->what()));
  }

  Task<Payload> Place(std::string bytes) {
    Payload payload;
    if (bytes.size() <= kLargestSpecInPage) {
      payload.set_bytes(std::move(bytes));
      co_return payload;
    }
    const Extent extent = co_await blob_.Append(std::move(bytes));
    payload.set_blob(record_.blob());
    payload.set_offset(extent.offset);
    payload.set_length(extent.length);
    co_return payload;
  }

  Task<> EndPage() {
    co_await All(std::exchange(lookups_, {}));
    const Extent extent = co_await blob_.Append(ToStored(std::exchange(page_, {})));
    record_.add_page_offsets(extent.offset);
    record_.add_page_lengths(extent.length);
  }

  Store& store_;
  Placement& placement_;
  const Caller& caller_;
  const BatchKey key_;
  const WallTime submitted_at_ = WallNow();
  TemplateCatalog catalog_{store_};
  ScratchFile blob_{store_.config.storage().data_dir()};
  BatchRecord record_;
  BatchPage page_;

  JobSpec outline_;  // The defaults, as TakeShared leaves them.
  size_t shared_bytes_ = 0;
  std::string shared_digest_;

  std::map<std::string, PinnedTemplate> templates_;
  std::set<Resources> sizes_;
  std::set<std::tuple<std::string, uint32_t, bool>> mounts_;
  std::set<std::string> volumes_;
  std::unordered_map<size_t, size_t> chosen_;  // Hashes, of each id and its spec's digest.
  Semaphore lookup_turns_{16};
  std::vector<Task<>> lookups_;

  uint32_t bad_jobs_ = 0;
  std::optional<Code> first_code_;
  std::vector<std::string> problems_;
};

}  // namespace

Task<BatchRecord> WriteBatch(Store& store, Placement& placement, const Caller& caller,
                             const BatchId& id, BatchDraft& draft) {
  BatchWriter writer(store, placement, caller, id);
  co_return co_await writer.Write(draft);
}

}  // namespace bulkhead
