// What makes a JobSpec acceptable, however it arrived. All of this is pure.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "model/names.h"
#include "model/resources.h"
#include "schemas/config.pb.h"
#include "schemas/job.pb.h"

namespace bulkhead {

class TemplateSettings;

constexpr size_t kMaxRequestBytes = 64_MiB;

// A spec that passed every check, with its defaults filled in.
struct CheckedSpec {
  JobSpec spec;
  std::string digest;  // Of what the user sent, so that a change of defaults is no conflict.
  Resources size;      // Its own, and once that is pinned its template's. What is 0 is the default.
};

// Throws kInvalidArgument, naming the field and what it takes.
CheckedSpec CheckSpec(JobSpec spec, const Config& config);
// The same for what any process is to be started with.
void CheckVariables(const google::protobuf::Map<std::string, std::string>& variables);

// The same for the spec's `files`, once its template is known, and so its working folder.
void CheckFilePlaces(const JobSpec& spec, const TemplateSettings& settings, const Config& config);
// The same for the spec's `egress` and `webhook`.
void CheckEgress(const JobSpec& spec, const Tenant& tenant, const Config::Gateway& config);
void CheckWebhook(const Webhook& webhook);

// What a VM must have for the spec's memory limits to be the ones that count; 0 if it has none. It
// is rounded up, since each size of VM has a pool of its own.
uint32_t MemoryForLimits(const JobSpec& spec);

// A checked spec, as it can be submitted for a new job.
JobSpec ForAnotherRun(JobSpec spec);

// The spec's `id`, else one derived from its idempotency key, else nothing.
std::optional<JobId> ChosenId(const JobSpec& spec);
JobId DerivedId(std::string_view from);

// Whether a message on NATS is JSON rather than Protobuf.
bool LooksLikeJson(std::string_view message);

// Not in a sandbox, nor in a copy of a snapshot.
inline bool RunsInFreshVm(const JobSpec& spec) {
  return spec.sandbox_id().empty() && spec.snapshot_id().empty();
}

}  // namespace bulkhead
