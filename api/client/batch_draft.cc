#include "api/client/batch_draft.h"

#include "base/json/parser.h"
#include "base/messages.h"
#include "model/job_spec.h"

namespace bulkhead {
namespace {

constexpr size_t kSetAsideBytes = 256_KiB;
constexpr size_t kSetAsideValues = 2000;
// Also for what is made of the jobs afterwards: a page of them, and the ids that they chose.
constexpr size_t kLeastDraftMemory = 8_MiB;

struct BatchParse {
  BatchSpec spec;
  MessageBuilder builder{spec, UnknownFields::kRefuse};
  JsonParser parser{builder, kMostValues + kSetAsideValues};
};

}  // namespace

Task<> BatchDraft::ReadJson(const ByteSource& body) {
  const auto parse = std::make_shared<BatchParse>();
  BatchSpec& spec = parse->spec;
  size_t total = 0;
  size_t held = 0;  // Of the body: what has come since jobs were last set aside.
  size_t head_bytes = 0;
  for (bool is_last = false; !is_last;) {
    std::string piece = co_await body();
    is_last = piece.empty();
    total += piece.size();
    held += piece.size();
    if (total > kMaxBatchBytes) FailAsTooLargeBatch();
    if (held > kMaxRequestBytes + kSetAsideBytes) {
      Fail(Code::kTooLarge, "a job, or the defaults, are over the limit of {} MiB",
           kMaxRequestBytes / 1_MiB);
    }
    co_await memory_.Grow(std::max(
        memory_.bytes(), kLeastDraftMemory + head_bytes + 4 * held + 256 * parse->parser.values()));
    co_await OffloadIfLarge(
        held > kSetAsideBytes ? held : 0,
        [parse, is_last, piece = std::move(piece)] { parse->parser.Feed(piece, is_last); });
    if (const std::string& problem = parse->builder.problem(); !problem.empty()) {
      if (!parse->builder.problem_is_in_list()) throw Error(Code::kInvalidArgument, problem);
      Fail(Code::kInvalidArgument, "jobs[{}]: {}", size_ + spec.jobs_size() - 1, problem);
    }
    // The parser may be in the middle of the last.
    const int whole_jobs = spec.jobs_size() - (is_last ? 0 : 1);
    const bool is_much = held > kSetAsideBytes / 2 || parse->parser.values() > kSetAsideValues;
    if (whole_jobs <= 0 || !(is_much || is_last)) continue;
    co_await SetAside(spec, whole_jobs);
    parse->parser.ForgetValues();
    held = 0;
    if (head_bytes == 0 && spec.has_defaults()) head_bytes = 2 * spec.defaults().SpaceUsedLong();
    memory_.Set(kLeastDraftMemory + head_bytes);
  }
  head_ = std::move(spec);
}

Task<> BatchDraft::Take(BatchSpec whole) {
  co_await SetAside(whole, whole.jobs_size());
  head_ = std::move(whole);
}

Task<> BatchDraft::SetAside(BatchSpec& from, int count) {
  size_ += count;
  if (size_ > kMostBatchJobs)
    Fail(Code::kTooLarge, "a batch takes at most {} jobs; send several", kMostBatchJobs);
  BatchSpec group;
  for (int i = 0; i < count; ++i) group.add_jobs()->Swap(from.mutable_jobs(i));
  from.mutable_jobs()->DeleteSubrange(0, count);
  std::string bytes = co_await Offload([hash = hash_, group = std::move(group)] {
    // Of the jobs alone, whose bytes are the same however they fall into groups.
    std::string canonical = ToCanonicalBinary(group);
    hash->Add(canonical);
    return canonical;
  });
  groups_.push_back(co_await file_.Append(std::move(bytes)));
}

std::string BatchDraft::Digest() { return Sha256Hex(hash_->Finish() + ToCanonicalBinary(head_)); }

Task<> BatchDraft::ForEachJob(std::function<Task<>(JobSpec)> take) {
  const size_t resting = memory_.bytes();
  for (const Extent& extent : groups_) {
    if (extent.length > kSetAsideBytes) co_await memory_.Grow(resting + 4 * extent.length);
    BatchSpec group = co_await Offload(
        [bytes = co_await file_.Read(extent)] { return FromBinary<BatchSpec>(bytes); });
    for (JobSpec& job : *group.mutable_jobs()) co_await take(std::move(job));
    memory_.Set(resting);
  }
}

void FailAsTooLargeBatch() {
  Fail(Code::kTooLarge, "the batch is over the limit of {} MiB; send several",
       kMaxBatchBytes / 1_MiB);
}

}  // namespace bulkhead
