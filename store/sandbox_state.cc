#include "store/sandbox_state.h"

#include "base/crypto.h"
#include "base/error.h"
#include "base/messages.h"
#include "store/job_spec.h"

namespace bulkhead {

SandboxRecord NewSandboxRecord(const SandboxKey& key, const SandboxSpec& spec, const Config& config,
                               WallTime now) {
  SandboxRecord record;
  record.set_digest(Sha256Hex(ToCanonicalBinary(spec)));
  Sandbox& sandbox = *record.mutable_sandbox();
  sandbox.set_id(key.id.str());
  sandbox.set_state(Sandbox::PAUSED);
  sandbox.set_template_(spec.template_().empty() ? "base" : spec.template_());
  sandbox.set_source_snapshot_id(spec.snapshot_id());
  *sandbox.mutable_created_at() = ToTimestamp(now);
  *sandbox.mutable_env() = spec.env();

  SandboxUpdate settings;
  *settings.mutable_metadata() = spec.metadata();
  if (spec.has_egress()) *settings.mutable_egress() = spec.egress();
  settings.set_ttl_ms(spec.ttl_ms());
  settings.set_pause_on_expiry(spec.pause_on_expiry());
  settings.set_wake_on_use(!spec.has_wake_on_use() || spec.wake_on_use());
  settings.set_idle_timeout_ms(spec.has_idle_timeout_ms() ? spec.idle_timeout_ms()
                                                          : config.sandboxes().idle_timeout_ms());
  settings.set_snapshot_interval_ms(spec.has_snapshot_interval_ms()
                                        ? spec.snapshot_interval_ms()
                                        : config.sandboxes().snapshot_interval_ms());
  settings.set_rotate_token(true);
  ApplyUpdate(record, key.tenant, settings, config, now);
  return record;
}

void ApplyUpdate(SandboxRecord& record, const Tenant& tenant, const SandboxUpdate& update,
                 const Config& config, WallTime now) {
  Sandbox& sandbox = *record.mutable_sandbox();
  for (const auto& [name, value] : update.metadata()) {
    (*sandbox.mutable_metadata())[name] = value;
    if (value.empty()) sandbox.mutable_metadata()->erase(name);
  }
  if (update.has_egress()) {
    JobSpec as_job;
    *as_job.mutable_egress() = *sandbox.mutable_egress() = update.egress();
    CheckEgress(as_job, tenant, config.gateway());
    if (record.egress().has_alert()) record.clear_egress();  // A new policy resets the tripwire.
  }
  if (update.has_ttl_ms()) sandbox.clear_expires_at();
  if (update.ttl_ms() > 0) *sandbox.mutable_expires_at() = ToTimestamp(now + update.ttl_ms() * 1ms);
  if (update.has_pause_on_expiry()) sandbox.set_pause_on_expiry(update.pause_on_expiry());
  if (update.has_idle_timeout_ms()) sandbox.set_idle_timeout_ms(update.idle_timeout_ms());
  if (update.has_wake_on_use()) sandbox.set_wake_on_use(update.wake_on_use());
  if (update.has_snapshot_interval_ms())
    sandbox.set_snapshot_interval_ms(update.snapshot_interval_ms());
  // The token names its tenant, since it is all that a caller gives.
  if (update.rotate_token()) sandbox.set_access_token(Format("{}.{}", tenant.str(), RandomHex(20)));
  if (sandbox.ByteSizeLong() > 128_KiB) {
    Fail(Code::kInvalidArgument, R"("metadata", "env" and "egress" are over 128 KiB together)");
  }
}

void MarkRunning(SandboxRecord& record, const WorkerId& worker) {
  record.mutable_sandbox()->set_state(Sandbox::RUNNING);
  record.mutable_sandbox()->set_frozen(false);
  record.mutable_sandbox()->clear_pause_reason();
  record.set_resume_wanted(false);
  record.set_generation(record.generation() + 1);
  *record.mutable_worker() = worker;
}

void MarkPaused(SandboxRecord& record, const std::string& reason) {
  record.mutable_sandbox()->set_state(Sandbox::PAUSED);
  record.mutable_sandbox()->set_pause_reason(reason);
  record.set_resume_wanted(false);
  record.clear_worker();
}

void MarkCrashed(SandboxRecord& record, const std::string& cause, WallTime now) {
  MarkPaused(record, cause);
  Recovery& recovery = *record.mutable_sandbox()->mutable_recovery();
  *recovery.mutable_at() = ToTimestamp(now);
  recovery.set_cause(cause);
  recovery.set_snapshot_id(record.sandbox().snapshot_id());
  recovery.set_count(recovery.count() + 1);
}

void MarkDeleted(SandboxRecord& record) {
  MarkPaused(record, "");
  record.mutable_sandbox()->set_state(Sandbox::DELETED);
  record.mutable_sandbox()->clear_access_token();
  record.mutable_sandbox()->clear_env();
}

bool HasExpired(const Sandbox& sandbox, WallTime now) {
  return sandbox.has_expires_at() && FromTimestamp(sandbox.expires_at()) <= now;
}

void RequireWakeOnUse(const SandboxRecord& record) {
  const Sandbox& sandbox = record.sandbox();
  if (!sandbox.frozen() && (sandbox.wake_on_use() || record.resume_wanted())) return;
  Fail(Code::kConflict, "sandbox {} is paused ({}); resume it first", sandbox.id(),
       sandbox.pause_reason());
}

}  // namespace bulkhead
