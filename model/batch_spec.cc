#include "model/batch_spec.h"

#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "model/job_spec.h"

namespace bulkhead {
namespace {

std::ptrdiff_t InputsOf(const JobSpec& spec) {
  return std::ranges::count(std::array{!spec.stdin().empty(), !spec.stdin_base64().empty(),
                                       spec.stream_stdin(), !spec.cases().empty()},
                            true);
}

void RemoveFilesOf(const JobSpec& job, JobSpec& defaults) {
  std::set<std::string_view> paths;
  for (const File& file : job.files()) paths.insert(file.path());
  auto& files = *defaults.mutable_files();
  files.erase(std::remove_if(files.begin(), files.end(),
                             [&](const File& file) { return paths.contains(file.path()); }),
              files.end());
}

}  // namespace

std::optional<BatchId> ChosenId(const BatchSpec& spec) {
  if (!spec.id().empty()) return BatchId(spec.id());
  if (spec.idempotency_key().empty()) return std::nullopt;
  return BatchId(DerivedId("batch " + spec.idempotency_key()).str());
}

std::optional<BatchPosition> BatchPosition::Of(const JobId& id) {
  const size_t dash = id.str().rfind('-');
  if (dash == std::string::npos) return std::nullopt;
  const std::string batch = id.str().substr(0, dash);
  const std::optional<uint32_t> index = ParseNumber<uint32_t>(id.str().substr(dash + 1));
  if (!index || !BatchId::IsValid(batch)) return std::nullopt;
  return BatchPosition{BatchId(batch), *index};
}

JobId BatchPosition::job_id() const { return JobId(Format("{}-{}", batch.str(), index)); }

void CheckDefaults(const JobSpec& defaults) {
  const auto require = [](bool condition, std::string_view problem) {
    if (!condition) Fail(Code::kInvalidArgument, "defaults: {}", problem);
  };
  require(defaults.id().empty() && defaults.idempotency_key().empty(),
          R"(give "id" or "idempotencyKey" to the batch, or to each job)");
  require(InputsOf(defaults) <= 1,
          R"(give only one of "stdin", "stdinBase64", "streamStdin" and "cases")");
  require(defaults.command().empty() || defaults.code().empty(),
          R"(give "code" or "command", but not both)");
}

JobSpec WithDefaults(JobSpec job, JobSpec defaults) {
  if (!job.language().empty() || !job.code().empty()) defaults.clear_command();
  if (!job.command().empty()) {
    defaults.clear_language();
    defaults.clear_code();
    defaults.clear_filename();
  }
  if (InputsOf(job) > 0) {
    defaults.clear_stdin();
    defaults.clear_stdin_base64();
    defaults.clear_stream_stdin();
    defaults.clear_cases();
  }
  for (const auto& [name, value] : job.env()) defaults.mutable_env()->erase(name);
  for (const auto& [name, value] : job.labels()) defaults.mutable_labels()->erase(name);
  RemoveFilesOf(job, defaults);

  std::vector<const google::protobuf::FieldDescriptor*> given;
  JobSpec::GetReflection()->ListFields(job, &given);
  for (const auto* field : given) {
    if (!field->is_map() && field->number() != JobSpec::kFilesFieldNumber)
      JobSpec::GetReflection()->ClearField(&defaults, field);
  }
  job.MergeFrom(defaults);
  return job;
}

JobSpec TakeShared(JobSpec& defaults) {
  JobSpec shared;
  shared.mutable_code()->swap(*defaults.mutable_code());
  shared.mutable_stdin()->swap(*defaults.mutable_stdin());
  shared.mutable_stdin_base64()->swap(*defaults.mutable_stdin_base64());
  shared.mutable_files()->Swap(defaults.mutable_files());
  shared.mutable_cases()->Swap(defaults.mutable_cases());
  for (const File& file : shared.files()) defaults.add_files()->set_path(file.path());
  for (const Case& each : shared.cases()) {
    Case& limits = *defaults.add_cases();
    limits.set_timeout_ms(each.timeout_ms());
    limits.set_memory_limit_mib(each.memory_limit_mib());
  }
  return shared;
}

}  // namespace bulkhead
