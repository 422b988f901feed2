#include "model/job_spec.h"

#include <set>

#include "base/crypto.h"
#include "base/error.h"
#include "base/io/relative_path.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "model/egress/policy.h"
#include "model/egress/secret.h"
#include "model/egress/webhook_url.h"
#include "model/program.h"
#include "model/volume_spec.h"
#include "schemas/template.pb.h"

namespace bulkhead {
namespace {

constexpr uint32_t kDefaultOutputBytes = 4_MiB;
constexpr uint32_t kMaxOutputBytes = 64_MiB;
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
    Require(spec.language().empty() && spec.code().empty(),
            R"(give "language" and "code", or "command", but not both)");
    Require(!spec.command(0).empty(), R"(the first word of "command" is empty)");
  }
  Require(spec.stdin().empty() || spec.stdin_base64().empty(),
          R"(give "stdin" or "stdinBase64", but not both)");
  Require(!spec.stream_stdin() || (spec.stdin().empty() && spec.stdin_base64().empty()),
          R"(with "streamStdin", the input cannot be in the spec too)");
  CheckArgumentsAndEnvironment(spec);
}

// `folder` is where relative paths begin, or empty if that is not known. What only the guest can
// tell, such as where a link leads, its agent refuses.
void CheckFilesDiffer(const JobSpec& spec, const Path& folder) {
  std::set<Path> paths;
  const auto is_new = [&](const Path& path) {
    return paths.insert((folder / path).lexically_normal()).second;
  };
  if (spec.command().empty() && !MayBeModule(spec)) is_new(ScriptName(spec, ScriptKind::kPlain));
  for (const File& file : spec.files()) {
    Require(is_new(file.path()), R"(the file {} is given twice, or is where "code" goes)",
            Quote(file.path()));
  }
}

void CheckFiles(const JobSpec& spec) {
  Require(spec.files_size() <= 10'000, "a job takes at most 10,000 files; send an archive");
  for (const File& file : spec.files()) {
    const std::string_view path = file.path();
    Require(IsContainedPath(path.substr(path.starts_with('/'))),
            R"(invalid file path {}; it must name a file, without "..")", Quote(path));
  }
  CheckFilesDiffer(spec, {});
  Require(spec.collect_size() <= 100, R"("collect" takes at most 100 patterns)");
  for (std::string_view pattern : spec.collect()) {
    if (pattern.ends_with('/')) pattern.remove_suffix(1);
    Require(IsContainedPath(pattern),
            R"(invalid pattern {} in "collect"; it must be relative, without "..")",
            Quote(pattern));
  }
}

void CheckPlace(const JobSpec& spec) {
  if (spec.sandbox_id().empty() && spec.snapshot_id().empty()) return;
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

void FillDefaults(JobSpec& spec, const Config::Jobs& limits) {
  if (spec.template_().empty()) spec.set_template_("base");
  if (spec.timeout_ms() == 0) {
    spec.set_timeout_ms(std::min(limits.default_timeout_ms(), limits.max_timeout_ms()));
  }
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

CheckedSpec CheckSpec(JobSpec spec, const Config::Jobs& limits) {
  std::string digest = Sha256Hex(ToCanonicalBinary(spec));
  CheckPlace(spec);
  FillDefaults(spec, limits);
  ChosenId(spec);
  CheckProgram(spec);
  CheckFiles(spec);
  CheckMounts(*spec.mutable_volumes());
  Require(spec.timeout_ms() <= limits.max_timeout_ms(), "\"timeoutMs\" is over the limit of {}",
          limits.max_timeout_ms());
  Require(spec.max_output_bytes() <= kMaxOutputBytes, "\"maxOutputBytes\" is over the limit of {}",
          kMaxOutputBytes);
  Require(spec.max_attempts() <= 100, R"("maxAttempts" is over the limit of 100)");
  Resources size = SizeOf(spec);
  CheckSize(size);
  size.buffer_mib = 2 * spec.ByteSizeLong() / 1_MiB;  // As it arrives, and parsed.
  return {std::move(spec), std::move(digest), size};
}

void CheckFilePlaces(const JobSpec& spec, const TemplateSettings& settings) {
  if (!spec.sandbox_id().empty() || !spec.snapshot_id().empty()) return;  // Those have their own.
  const bool as_in_base = settings.workdir().empty() && settings.user().empty();
  CheckFilesDiffer(spec, as_in_base ? "/home/user" : settings.workdir());
}

void CheckEgress(const JobSpec& spec, const Tenant& tenant, const Config::Gateway& config) {
  if (spec.has_egress()) egress::MakePolicy(spec.egress(), tenant.str(), config);
  if (!spec.has_webhook()) return;
  egress::WebhookUrl::Parse(spec.webhook().url());
  Require(!spec.webhook().secret().empty(),
          "a webhook needs a secret to sign it; see `bulkhead secret set --signs-webhooks`");
  egress::CheckSecretName(spec.webhook().secret());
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
