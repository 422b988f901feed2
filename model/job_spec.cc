#include "model/job_spec.h"

#include <cmath>
#include <set>

#include "base/crypto.h"
#include "base/error.h"
#include "base/io/relative_path.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "model/egress/policy.h"
#include "model/egress/secret.h"
#include "model/egress/webhook_url.h"
#include "model/languages.h"
#include "model/program.h"
#include "model/volume_spec.h"
#include "schemas/template.pb.h"

namespace bulkhead {
namespace {

constexpr uint32_t kDefaultOutputBytes = 4_MiB;
constexpr uint32_t kMaxOutputBytes = 64_MiB;
constexpr uint32_t kDefaultCaseTimeoutMs = 10'000;
constexpr uint32_t kDefaultCompileTimeoutMs = 60'000;
constexpr double kDefaultTolerance = 1e-6;
constexpr uint32_t kAttemptsWithoutSideEffects = 10;

template <class... Args>
void Require(bool condition, fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (!condition) Fail(Code::kInvalidArgument, pattern, args...);
}

// What execve can pass: Linux takes 128 KiB a string and 2 MiB in all.
void CheckArgumentsAndEnvironment(const JobSpec& spec) {
  size_t total = 0;
  const auto check = [&](std::string_view field, std::string_view text) {
    Require(text.find('\0') == text.npos, "\"{}\" cannot hold a NUL character", field);
    Require(text.size() < 128_KiB, "a value in \"{}\" is over 128 KiB; pass it as a file", field);
    total += text.size() + 16;
  };
  for (const std::string& word : spec.command()) check("command", word);
  for (const std::string& word : spec.args()) check("args", word);
  for (const auto& [name, value] : spec.env()) {
    Require(!name.empty() && name.find('=') == name.npos, "invalid variable name {} in \"env\"",
            Quote(name));
    check("env", Format("{}={}", name, value));
  }
  Require(total <= 1_MiB, R"("command", "args" and "env" are over 1 MiB together; use a file)");
}

void CheckProgram(const JobSpec& spec) {
  if (spec.command().empty()) {
    Require(!spec.language().empty(), R"(a job needs "language" and "code", or "command")");
  } else {
    Require(spec.language().empty() && spec.code().empty() && spec.filename().empty(),
            R"(give "language" and "code", or "command", but not both)");
    Require(!spec.command(0).empty(), R"(the first word of "command" is empty)");
  }
  Require(spec.stdin().empty() || spec.stdin_base64().empty(),
          R"(give "stdin" or "stdinBase64", but not both)");
  Require(!spec.stream_stdin() || (spec.stdin().empty() && spec.stdin_base64().empty()),
          R"(with "streamStdin", the input cannot be in the spec too)");
  CheckArgumentsAndEnvironment(spec);
}

void CheckCases(const JobSpec& spec) {
  const Comparison& compare = spec.compare();
  Require(spec.cases_size() <= 10'000, R"(a job takes at most 10,000 "cases")");
  Require(spec.cases().empty() ||
              (spec.stdin().empty() && spec.stdin_base64().empty() && !spec.stream_stdin()),
          R"(each of "cases" has its own input, so the job can have none)");
  Require(Comparison::Mode_IsValid(compare.mode()), "compare by TRIM, EXACT or TOLERANCE");
  Require(compare.tolerance() >= 0 && std::isfinite(compare.tolerance()),
          R"("tolerance" must be a number above 0)");
  Require(compare.tolerance() == 0 || compare.mode() == Comparison::TOLERANCE,
          R"("tolerance" goes with the mode TOLERANCE)");
}

uint32_t LargestMemoryLimit(const JobSpec& spec) {
  uint32_t largest = spec.memory_limit_mib();
  for (const Case& each : spec.cases()) largest = std::max(largest, each.memory_limit_mib());
  return largest;
}

// With room for the kernel, which grows with the memory, and for the agent.
uint32_t MemoryAround(uint32_t limit_mib) { return limit_mib + limit_mib / 16 + 128; }

void CheckLimits(const JobSpec& spec, const Config::Jobs& limits) {
  const uint32_t longest = limits.max_timeout_ms();
  Require(spec.timeout_ms() <= longest, "\"timeoutMs\" is over the limit of {}", longest);
  Require(spec.compile_timeout_ms() <= longest, "\"compileTimeoutMs\" is over the limit of {}",
          longest);
  uint64_t all_cases = 0;
  for (const Case& each : spec.cases())
    all_cases += each.timeout_ms() > 0 ? each.timeout_ms() : spec.timeout_ms();
  Require(all_cases <= longest,
          R"(the cases may take {} ms in all, which is over the limit of {}; lower "timeoutMs")",
          all_cases, longest);
  const uint32_t memory = LargestMemoryLimit(spec);
  Require(memory <= kLargestMachine.memory_mib / 2, "\"memoryLimitMib\" is over the limit of {}",
          kLargestMachine.memory_mib / 2);
  Require(memory == 0 || spec.memory_mib() == 0 || spec.memory_mib() >= MemoryAround(memory),
          R"(a memory limit of {} MiB takes a VM of {}; raise "memoryMib", or leave it out)",
          memory, MemoryAround(memory));
  Require(spec.max_output_bytes() <= kMaxOutputBytes, "\"maxOutputBytes\" is over the limit of {}",
          kMaxOutputBytes);
  Require(spec.max_attempts() <= 100, R"("maxAttempts" is over the limit of 100)");
}

void CheckLabelsAndPriority(const JobSpec& spec) {
  Require(Job::Priority_IsValid(spec.priority()), R"("priority" is LOW, NORMAL or HIGH)");
  Require(spec.labels_size() <= 16, R"(a job takes at most 16 "labels")");
  for (const auto& [name, value] : spec.labels()) {
    Require(!name.empty() && name.size() <= 64 && value.size() <= 256,
            "invalid label {}; its name takes 1 to 64 bytes, and its value up to 256", Quote(name));
  }
}

// `folder` is where relative paths begin, or empty if that is not known. What only the guest can
// tell, such as where a link leads, its agent refuses.
void CheckFilesDiffer(const JobSpec& spec, const Path& folder, const Config& config) {
  std::set<Path> paths;
  const auto is_new = [&](const Path& path) {
    return paths.insert((folder / path).lexically_normal()).second;
  };
  if (spec.command().empty()) {
    const Config::Language& language = GetLanguage(config, spec.language());
    if (!MayBeModule(spec, language)) is_new(ScriptName(spec, language));
  }
  for (const File& file : spec.files()) {
    Require(is_new(file.path()), R"(the file {} is given twice, or is where "code" goes)",
            Quote(file.path()));
  }
}

void CheckFiles(const JobSpec& spec, const Config& config) {
  Require(spec.filename().size() <= 200 &&
              spec.filename().find_first_of(std::string_view("/\0", 2)) == std::string::npos,
          R"("filename" is a name without a folder, of up to 200 bytes)");
  Require(spec.files_size() <= 10'000, "a job takes at most 10,000 files; send an archive");
  for (const File& file : spec.files()) {
    const std::string_view path = file.path();
    Require(IsContainedPath(path.substr(path.starts_with('/'))),
            R"(invalid file path {}; it must name a file, without "..")", Quote(path));
  }
  CheckFilesDiffer(spec, {}, config);
  Require(spec.collect_size() <= 100, R"("collect" takes at most 100 patterns)");
  for (std::string_view pattern : spec.collect()) {
    if (pattern.ends_with('/')) pattern.remove_suffix(1);
    Require(IsContainedPath(pattern),
            R"(invalid pattern {} in "collect"; it must be relative, without "..")",
            Quote(pattern));
  }
}

void CheckPlace(const JobSpec& spec) {
  if (RunsInFreshVm(spec)) return;
  Require(spec.template_().empty(),
          R"(a sandbox or a snapshot has its own template; leave out "template")");
  Require(
      SizeOf(spec) == Resources(),
      R"(a sandbox or a snapshot has its own size; leave out "vcpus", "memoryMib" and "diskMib")");

  Require(spec.volumes().empty(),
          R"(a sandbox or a snapshot has its own volumes; leave out "volumes")");
  if (spec.sandbox_id().empty()) return;
  std::ignore = SandboxId(spec.sandbox_id());
  Require(spec.snapshot_id().empty(), R"(give "sandboxId" or "snapshotId", but not both)");
  Require(spec.egress().ByteSizeLong() == 0,
          R"(a program in a sandbox has the sandbox's network; leave out "egress")");
}

void FillDefaultsOfLanguage(JobSpec& spec, const Config& config) {
  if (spec.language().empty() && !spec.filename().empty())
    spec.set_language(LanguageOfFile(config, spec.filename()));
  if (spec.language().empty()) return;
  const Config::Language& language = GetLanguage(config, spec.language());
  if (spec.template_().empty()) spec.set_template_(TemplateOfLanguage(spec.language(), language));
}

void FillDefaultsOfComparison(Comparison& compare) {
  if (compare.mode() == Comparison::MODE_UNSPECIFIED)
    compare.set_mode(compare.tolerance() == 0 ? Comparison::TRIM : Comparison::TOLERANCE);
  if (compare.mode() == Comparison::TOLERANCE && compare.tolerance() == 0)
    compare.set_tolerance(kDefaultTolerance);
}

void FillDefaults(JobSpec& spec, const Config& config) {
  const Config::Jobs& limits = config.jobs();
  const bool visits = !RunsInFreshVm(spec);
  if (spec.command().empty()) FillDefaultsOfLanguage(spec, config);
  if (spec.template_().empty() || visits) spec.set_template_("base");
  if (spec.has_compare() || !spec.cases().empty())
    FillDefaultsOfComparison(*spec.mutable_compare());
  if (spec.timeout_ms() == 0) {
    spec.set_timeout_ms(
        std::min(spec.cases().empty() ? limits.default_timeout_ms() : kDefaultCaseTimeoutMs,
                 limits.max_timeout_ms()));
  }
  if (spec.compile_timeout_ms() == 0)
    spec.set_compile_timeout_ms(std::min(kDefaultCompileTimeoutMs, limits.max_timeout_ms()));
  if (spec.priority() == Job::PRIORITY_UNSPECIFIED) spec.set_priority(Job::NORMAL);
  if (spec.max_output_bytes() == 0) spec.set_max_output_bytes(kDefaultOutputBytes);
  if (spec.max_attempts() == 0) {
    const bool has_side_effects =
        egress::GrantsAnything(spec.egress()) || !spec.sandbox_id().empty();
    spec.set_max_attempts(has_side_effects ? 1 : kAttemptsWithoutSideEffects);
  }
}

}  // namespace

void CheckVariables(const google::protobuf::Map<std::string, std::string>& variables) {
  JobSpec spec;
  *spec.mutable_env() = variables;
  CheckArgumentsAndEnvironment(spec);
}

CheckedSpec CheckSpec(JobSpec spec, const Config& config) {
  std::string digest = Sha256Hex(ToCanonicalBinary(spec));
  CheckPlace(spec);
  FillDefaults(spec, config);
  ChosenId(spec);
  CheckProgram(spec);
  CheckCases(spec);
  CheckFiles(spec, config);
  CheckMounts(*spec.mutable_volumes());
  CheckLimits(spec, config.jobs());
  CheckLabelsAndPriority(spec);
  Resources size = SizeOf(spec);
  CheckSize(size);
  size.buffer_mib = 2 * spec.ByteSizeLong() / 1_MiB;  // As it arrives, and parsed.
  return {std::move(spec), std::move(digest), size};
}

void CheckFilePlaces(const JobSpec& spec, const TemplateSettings& settings, const Config& config) {
  if (!RunsInFreshVm(spec)) return;  // Those have their own.
  const bool as_in_base = settings.workdir().empty() && settings.user().empty();
  CheckFilesDiffer(spec, as_in_base ? "/home/user" : settings.workdir(), config);
}

void CheckEgress(const JobSpec& spec, const Tenant& tenant, const Config::Gateway& config) {
  if (spec.has_egress()) egress::MakePolicy(spec.egress(), tenant.str(), config);
  if (spec.has_webhook()) CheckWebhook(spec.webhook());
}

void CheckWebhook(const Webhook& webhook) {
  egress::WebhookUrl::Parse(webhook.url());
  Require(!webhook.secret().empty(),
          "a webhook needs a secret to sign it; see `bulkhead secret set --signs-webhooks`");
  egress::CheckSecretName(webhook.secret());
}

uint32_t MemoryForLimits(const JobSpec& spec) {
  constexpr uint32_t kStep = 256;
  const uint32_t limit = LargestMemoryLimit(spec);
  return limit == 0 ? 0 : (MemoryAround(limit) + kStep - 1) / kStep * kStep;
}

JobSpec ForAnotherRun(JobSpec spec) {
  spec.clear_id();
  spec.clear_idempotency_key();
  if (!RunsInFreshVm(spec)) spec.clear_template_();
  return spec;
}

std::optional<JobId> ChosenId(const JobSpec& spec) {
  if (!spec.id().empty()) return JobId(spec.id());
  if (!spec.idempotency_key().empty()) return DerivedId("key " + spec.idempotency_key());
  return std::nullopt;
}

JobId DerivedId(std::string_view from) { return JobId(Sha256Hex(from).substr(0, 24)); }

bool LooksLikeJson(std::string_view message) {
  if (message.starts_with("\xEF\xBB\xBF")) message.remove_prefix(3);
  return Trim(message).starts_with('{');
}

}  // namespace bulkhead
