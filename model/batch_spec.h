// What a batch is made of: ids, and jobs that take from its defaults. All of this is pure.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "model/names.h"
#include "schemas/batch.pb.h"

namespace bulkhead {

constexpr uint32_t kMostBatchJobs = 100'000;
constexpr uint64_t kMaxBatchBytes = 4096_MiB;

struct BatchIdKind {
  static constexpr size_t kLongest = 100;
  static constexpr std::string_view kWhat = "batch id";
};
using BatchId = Name<BatchIdKind>;

struct BatchKey {
  Tenant tenant;
  BatchId id;
};

// The spec's `id`, else one derived from its idempotency key, else nothing.
std::optional<BatchId> ChosenId(const BatchSpec& spec);

// A job that has no id of its own is named by its place.
struct BatchPosition {
  static std::optional<BatchPosition> Of(const JobId& id);
  JobId job_id() const;

  BatchId batch;
  uint32_t index = 0;
};

// Throws kInvalidArgument for what no two jobs can share.
void CheckDefaults(const JobSpec& defaults);

// A field that the job has stays as it is. Only `env`, `labels` and `files` take from both.
JobSpec WithDefaults(JobSpec job, JobSpec defaults);

// Takes out of a batch's defaults what may be large, and so is stored once for all jobs: code,
// input, files and cases. Of the last two it leaves all that a job's checks look at.
JobSpec TakeShared(JobSpec& defaults);

}  // namespace bulkhead
