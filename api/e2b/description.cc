#include "api/e2b/description.h"

#include "api/client/sandbox_tokens.h"
#include "api/e2b/network.h"

namespace bulkhead::e2b {
namespace {

constexpr const char* kClientId = "bulkhead";
// The SDKs need a date for a sandbox that never expires.
constexpr int64_t kYear2200 = 7'258'118'400;

// With the port, since the SDKs make a whole URL's host of it.
std::string DomainOf(const Routes& routes) {
  const Config& config = routes.system().config;
  const uint16_t usual = config.api().tls_certificate().empty() ? 80 : 443;
  const Endpoint domain = Endpoint::Parse(config.e2b().domain(), routes.port());
  return domain.port == usual ? domain.host : domain.ToString();
}

template <class Shape>
Shape Identify(const Sandbox& sandbox) {
  Shape shape;
  shape.set_sandbox_id(sandbox.id());
  shape.set_template_id(TemplateIdOf(sandbox));
  shape.set_alias(shape.template_id());
  shape.set_client_id(kClientId);
  shape.set_envd_version(kEnvdVersion);
  return shape;
}

}  // namespace

Handle HandleOf(const Sandbox& sandbox, const Caller& caller, const Routes& routes) {
  auto handle = Identify<Handle>(sandbox);
  handle.set_envd_access_token(TokenOf(sandbox, TokenKind::kAgent, caller));
  handle.set_traffic_access_token(TokenOf(sandbox, TokenKind::kTraffic, caller));
  handle.set_domain(DomainOf(routes));
  return handle;
}

Description Summarize(const Sandbox& sandbox) {
  auto summary = Identify<Description>(sandbox);
  summary.set_state(sandbox.state() == Sandbox::RUNNING ? "running" : "paused");
  *summary.mutable_started_at() = sandbox.created_at();
  *summary.mutable_end_at() = sandbox.expires_at();
  if (!sandbox.has_expires_at()) summary.mutable_end_at()->set_seconds(kYear2200);
  summary.set_cpu_count(sandbox.vcpus());
  summary.set_memory_mb(sandbox.memory_mib());
  summary.set_disk_size_mb(sandbox.disk_mib());
  *summary.mutable_metadata() = sandbox.metadata();
  for (const VolumeMount& mount : sandbox.volumes()) {
    VolumePlace& place = *summary.add_volume_mounts();
    place.set_name(mount.name());
    place.set_path(mount.path());
  }
  summary.mutable_paused_retention_seconds()->set_null_value({});
  summary.mutable_expires_at()->set_null_value({});
  return summary;
}

Description DescribeFully(const Sandbox& sandbox, const Caller& caller, const Routes& routes) {
  Description full = Summarize(sandbox);
  full.set_domain(DomainOf(routes));
  full.set_envd_access_token(TokenOf(sandbox, TokenKind::kAgent, caller));
  full.set_allow_internet_access(sandbox.egress().public_internet());
  *full.mutable_network() = DescribeNetwork(sandbox);
  full.mutable_lifecycle()->set_on_timeout(sandbox.pause_on_expiry() ? "pause" : "kill");
  full.mutable_lifecycle()->set_auto_resume(sandbox.wake_on_use());
  if (sandbox.state() == Sandbox::PAUSED)
    full.set_pause_mode(sandbox.reboot_on_resume() ? "filesystem" : "full");
  return full;
}

uint32_t TimeToLiveMs(uint32_t seconds) {
  constexpr uint32_t kLongest = 30 * 24 * 3600;
  if (seconds > kLongest)
    Fail(Code::kInvalidArgument, "a timeout is at most {} seconds, which is 30 days", kLongest);
  return std::max<uint32_t>(seconds * 1000, 1);  // Natively, 0 is for ever.
}

}  // namespace bulkhead::e2b
