#include "model/sandbox_spec.h"

#include <google/protobuf/util/field_mask_util.h>

#include "base/crypto.h"
#include "base/error.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "model/isolation.h"
#include "model/job_spec.h"
#include "model/volume_spec.h"

namespace bulkhead {
namespace {

// Sealing the same values twice gives different bytes.
std::string DigestOf(SandboxSpec spec) {
  if (spec.has_egress()) {
    for (HeaderRule& rule : *spec.mutable_egress()->mutable_headers()) rule.clear_sealed();
  }
  return Sha256Hex(ToCanonicalBinary(spec));
}

void CheckPortAccess(const PortAccess& ports) {
  const auto is_port = [](uint32_t port) { return port >= 1 && port <= 65535; };
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!std::ranges::all_of(ports.tls_ports(), is_port))
    Fail(Code::kInvalidArgument, "a port is from 1 to 65535");
  if (!std::ranges::all_of(ports.host(), is_visible))
    Fail(Code::kInvalidArgument, "{} cannot be a Host header", Quote(ports.host()));
}

bool DiskGrows(const SnapshotNeeds& needs, bool reboots) {
  return needs.disk_grows() || (reboots && needs.disk_grows_at_boot());
}

// The api makes each key's tokens from it.
std::string NewSeed(const Tenant& tenant) { return Format("{}.{}", tenant.str(), RandomHex(20)); }

}  // namespace

SandboxRecord NewSandboxRecord(const SandboxKey& key, const SandboxSpec& spec, const Config& config,
                               WallTime now) {
  SandboxRecord record;
  record.set_digest(DigestOf(spec));
  Sandbox& sandbox = *record.mutable_sandbox();
  sandbox.set_id(key.id.str());
  sandbox.set_state(Sandbox::PAUSED);
  sandbox.set_template_(spec.template_().empty() ? "base" : spec.template_());
  sandbox.set_source_snapshot_id(spec.snapshot_id());
  *sandbox.mutable_created_at() = ToTimestamp(now);
  *sandbox.mutable_env() = spec.env();
  *sandbox.mutable_metadata() = spec.metadata();
  sandbox.set_resume_ttl_ms(spec.resume_ttl_ms());
  sandbox.set_reboot_after_expiry(spec.reboot_after_expiry());
  sandbox.set_require_microvm(spec.require_microvm());
  CheckSize(SizeOf(spec));
  CheckPortAccess(spec.ports());
  CheckMounts(*sandbox.mutable_volumes() = spec.volumes());
  if (!spec.volumes().empty() && !spec.snapshot_id().empty())
    Fail(Code::kInvalidArgument, R"(a snapshot has its own volumes; leave out "volumes")");
  if (spec.has_ports()) *sandbox.mutable_ports() = spec.ports();

  SandboxUpdate settings;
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
    *as_job.mutable_egress() = *sandbox.mutable_egress() = UpdatedPolicy(sandbox.egress(), update);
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
  if (update.reboot_on_resume()) {
    if (sandbox.state() != Sandbox::PAUSED)
      Fail(Code::kConflict, "sandbox {} is running; pause it first", sandbox.id());
    RequireSavedWrites(sandbox, "since a reboot would lose them");
    sandbox.set_reboot_on_resume(true);
  }
  if (update.rotate_token()) sandbox.set_access_token(NewSeed(tenant));
  if (update.rotate_token() || sandbox.agent_token().empty())
    sandbox.set_agent_token(NewSeed(tenant));
  if (sandbox.ByteSizeLong() > 128_KiB) {
    Fail(Code::kInvalidArgument, R"("metadata", "env" and "egress" are over 128 KiB together)");
  }
}

Egress UpdatedPolicy(const Egress& present, const SandboxUpdate& update) {
  using google::protobuf::util::FieldMaskUtil;
  if (update.egress_fields().empty()) return update.egress();
  if (update.egress_fields_size() > 32)
    Fail(Code::kInvalidArgument, R"("egressFields" lists at most 32)");
  google::protobuf::FieldMask mask;
  for (const std::string& field : update.egress_fields()) {
    google::protobuf::FieldMask one;
    if (field.size() > 64 || !FieldMaskUtil::FromJsonString(field, &one) || one.paths_size() != 1 ||
        !FieldMaskUtil::IsValidFieldMask<Egress>(one)) {
      Fail(
          Code::kInvalidArgument,
          R"({} in "egressFields" is not a field of a policy, such as "allow" or "tripwire.action")",
          Quote(field));
    }
    FieldMaskUtil::Union(mask, one, &mask);
  }
  FieldMaskUtil::MergeOptions replacing;
  replacing.set_replace_message_fields(true);
  replacing.set_replace_repeated_fields(true);
  Egress updated = present;
  FieldMaskUtil::MergeMessageTo(update.egress(), mask, replacing, &updated);
  return updated;
}

std::string PinnedTemplateOf(const Sandbox& sandbox) {
  if (sandbox.template_version().empty()) return sandbox.template_();
  return Format("{}@{}", sandbox.template_(), sandbox.template_version());
}

bool HasBlankDrives(const SnapshotNeeds& needs) {
  return needs.volume_drives() && needs.volumes().empty();
}

void TakeTemplateOf(const SnapshotNeeds& needs, Sandbox& sandbox) {
  if (sandbox.require_microvm()) RequireMicroVm(IsolationOf(needs));
  const auto [name, version] = Cut(needs.template_(), '@');
  sandbox.set_template_(std::string(name));
  sandbox.set_template_version(std::string(version));
  SetSize(sandbox, SizeOf(needs));
  sandbox.clear_volume_saves();
  if (HasBlankDrives(needs)) return;
  sandbox.clear_volumes();
  for (const MountedVolume& volume : needs.volumes()) *sandbox.add_volumes() = volume.mount();
}

bool TakesReboot(const Resources& present, const Resources& asked) {
  const Resources size = asked.Or(present);
  return size.vcpus != present.vcpus || size.memory_mib != present.memory_mib;
}

void RequireNoShrinking(uint32_t present_mib, uint32_t asked_mib) {
  if (asked_mib == 0 || asked_mib >= present_mib) return;
  Fail(Code::kInvalidArgument, R"(a disk cannot shrink; "diskMib" must be at least {})",
       present_mib);
}

void CheckDiskChange(const SnapshotNeeds& needs, uint32_t asked_mib, bool reboots) {
  RequireNoShrinking(needs.disk_mib(), asked_mib);
  if (asked_mib <= needs.disk_mib() || DiskGrows(needs, reboots)) return;
  if (needs.disk_grows_at_boot()) {
    Fail(
        Code::kConflict,
        R"(on {}, a larger disk takes a reboot, which keeps the sandbox's files but ends its processes; add "reboot": true, or --reboot)",
        needs.isolation());
  }
  Fail(Code::kConflict,
       "a disk that Bulkhead 0.1 made cannot grow; copy its files to a new sandbox");
}

Resources SizeAtStart(const Resources& wanted, const SnapshotNeeds& needs, bool reboots) {
  Resources size = reboots ? wanted.Or(SizeOf(needs)) : SizeOf(needs);
  size.disk_mib = std::max(needs.disk_mib(), DiskGrows(needs, reboots) ? wanted.disk_mib : 0);
  return size;
}

}  // namespace bulkhead
