#include <google/protobuf/util/time_util.h>

#include "api/client/workspace.h"
#include "api/e2b/description.h"
#include "api/e2b/network.h"
#include "api/e2b/page.h"
#include "api/e2b/snapshot_routes.h"
#include "api/e2b/template_names.h"
#include "api/listing.h"
#include "base/crypto.h"
#include "model/sandbox_spec.h"

namespace bulkhead::e2b {
namespace {

constexpr uint32_t kUsualTimeout = 300;

void RefuseUnsupported(const NewSandbox& wanted) {
  if (wanted.mcp().has_struct_value() || IsGiven(wanted.mcp())) {
    // It begins as the SDKs' own error for this does, which programs may look for.
    Fail(Code::kInvalidArgument,
         "Failed to start MCP gateway: Bulkhead does not support E2B's `mcp` option; see "
         "docs/guides/e2b.md");
  }
  if (IsGiven(wanted.iam())) FailUnsupported("workload identity (IAM)");
  if (IsGiven(wanted.paused_retention_seconds())) FailUnsupported("pausedRetentionSeconds");
}

SandboxSpec ToSpec(NewSandbox wanted, uint32_t ttl_ms, const Call& call) {
  SandboxSpec spec;
  SetSize(spec, {wanted.cpu_count(), wanted.memory_mb()});
  *spec.mutable_metadata() = wanted.metadata();
  *spec.mutable_env() = wanted.env_vars();
  (*spec.mutable_env())["E2B_SANDBOX"] = "true";
  (*spec.mutable_env())[kTemplateVariable] = wanted.template_id();
  if (wanted.has_allow_internet_access()) {
    NetworkOptions& network = *wanted.mutable_network();
    if (network.has_allow_internet_access() &&
        network.allow_internet_access() != wanted.allow_internet_access())
      Fail(Code::kInvalidArgument, "allowInternetAccess is given twice, with different values");
    network.set_allow_internet_access(wanted.allow_internet_access());
  }
  *spec.mutable_egress() = ToEgress(wanted.network(), call.caller.tenant, call.system.config);
  *spec.mutable_ports() = ToPortAccess(wanted.network());
  for (const VolumePlace& place : wanted.volume_mounts()) {
    VolumeMount& mount = *spec.add_volumes();
    mount.set_name(place.name());
    mount.set_path(place.path());
  }

  spec.set_resume_ttl_ms(std::max(ttl_ms, TimeToLiveMs(kUsualTimeout)));
  spec.set_ttl_ms(spec.resume_ttl_ms());
  spec.set_idle_timeout_ms(0);
  spec.set_pause_on_expiry(wanted.auto_pause());
  spec.set_wake_on_use(wanted.auto_resume().enabled());
  spec.set_reboot_after_expiry(wanted.auto_pause() && wanted.has_auto_pause_memory() &&
                               !wanted.auto_pause_memory());
  if (spec.reboot_after_expiry() && spec.wake_on_use())
    Fail(Code::kInvalidArgument, "a sandbox that pauses without its memory cannot auto-resume");

  // Each API key has idempotency keys of its own.
  const Headers& headers = call.http.head.headers;
  if (const auto key = headers.Get("Idempotency-Key")) {
    spec.set_idempotency_key(Sha256Hex(Format("{} {}", ApiKeyOf(call.http), *key)));
  }
  return spec;
}

Task<Sandbox> SetTimeToLive(Call& call, const SandboxKey& key, uint32_t ttl_ms) {
  SandboxUpdate update;
  update.set_ttl_ms(ttl_ms);
  co_return co_await call.system.sandboxes.Update(key, update);
}

Task<HttpResponse> Create(Call& call, const Routes& routes) {
  auto wanted = co_await call.Body<NewSandbox>();
  RefuseUnsupported(wanted);
  if (wanted.template_id().empty()) wanted.set_template_id("base");
  const uint32_t ttl_ms = TimeToLiveMs(wanted.has_timeout() ? wanted.timeout() : kUsualTimeout);
  SandboxSpec spec = ToSpec(wanted, ttl_ms, call);
  if (const auto snapshot = co_await FindSnapshot(call, wanted.template_id())) {
    spec.set_snapshot_id(snapshot->id());
  } else {
    spec.set_template_(NativeTemplate(wanted.template_id()));
  }
  const Sandbox sandbox = co_await call.system.sandboxes.Create(call.caller, spec);
  call.made = {sandbox.id()};
  const SandboxKey key{call.caller.tenant, SandboxId(sandbox.id())};
  co_await Failure(
      ReadUsage(call.system.sandboxes, key, call.http.memory()));  // So that metrics begin now.
  // A short life begins only now, or it could be over before the sandbox is ready.
  if (ttl_ms < spec.ttl_ms()) co_await SetTimeToLive(call, key, ttl_ms);
  co_return co_await Reply(201, HandleOf(sandbox, call.caller, routes));
}

bool EndsBefore(const Sandbox& sandbox, uint32_t ttl_ms) {
  return sandbox.has_expires_at() && FromTimestamp(sandbox.expires_at()) < WallNow() + ttl_ms * 1ms;
}

enum class Intent { kConnect, kResume };

template <Intent kIntent>
Task<HttpResponse> Reconnect(Call& call, const Routes& routes) {
  const auto wanted = co_await call.OptionalBody<Reconnection>();

  const uint32_t ttl_ms = TimeToLiveMs(wanted.has_timeout() ? wanted.timeout() : kUsualTimeout);
  const SandboxKey key = call.SandboxInPath();
  Sandbox sandbox = co_await call.system.sandboxes.Get(key);
  const bool paused = sandbox.state() == Sandbox::PAUSED;
  if (kIntent == Intent::kResume && !paused)
    Fail(Code::kConflict, "sandbox {} is running already", sandbox.id());
  if (kIntent == Intent::kConnect && sandbox.frozen())
    Fail(Code::kConflict, "sandbox {} is paused ({}); resume it first", sandbox.id(),
         sandbox.pause_reason());
  const bool without_memory = wanted.has_memory() && !wanted.memory();
  if (const Resources size{wanted.cpu_count(), wanted.memory_mb()};
      TakesReboot(SizeOf(sandbox), size)) {
    if (!paused || !(without_memory || sandbox.reboot_on_resume())) {
      Fail(Code::kConflict,
           "another cpuCount or memoryMB takes a reboot; pause the sandbox, and resume it with "
           "`memory` false");
    }
    SandboxUpdate resize;
    SetSize(resize, size);
    resize.set_reboot(true);
    sandbox = co_await call.system.sandboxes.Update(key, resize);
  } else if (paused) {
    sandbox = co_await call.system.sandboxes.Resume(key, without_memory);
  }

  SandboxUpdate update;
  if (paused ? sandbox.has_expires_at() : EndsBefore(sandbox, ttl_ms)) update.set_ttl_ms(ttl_ms);
  if (wanted.has_auto_pause()) update.set_pause_on_expiry(wanted.auto_pause());
  if (update.ByteSizeLong() > 0) sandbox = co_await call.system.sandboxes.Update(key, update);
  co_return co_await Reply(paused ? 201 : 200, HandleOf(sandbox, call.caller, routes));
}

Task<HttpResponse> Describe(Call& call, const Routes& routes) {
  co_return co_await Reply(
      200,
      DescribeFully(co_await call.system.sandboxes.Get(call.SandboxInPath()), call.caller, routes));
}

// The SDKs encode each name and value, then the whole, and then the query.
std::map<std::string, std::string> ParseMetadataFilter(std::string_view filter) {
  std::map<std::string, std::string> metadata;
  const std::string pairs = PercentDecode(filter);
  for (const std::string_view pair : Split(pairs, '&')) {
    const auto [name, value] = Cut(pair, '=');
    if (!name.empty()) metadata[PercentDecode(name)] = PercentDecode(value);
  }
  return metadata;
}

std::optional<Sandbox::State> ParseStateFilter(std::string_view filter) {
  std::set<Sandbox::State> states;
  for (const std::string_view name : Split(filter, ',')) {
    if (name.empty()) continue;
    if (name != "running" && name != "paused")
      Fail(Code::kInvalidArgument, "unknown state {}; use running or paused", Quote(name));
    states.insert(name == "running" ? Sandbox::RUNNING : Sandbox::PAUSED);
  }
  return states.size() == 1 ? std::optional(*states.begin()) : std::nullopt;
}

SandboxQuery QueryOf(Call& call) {
  google::protobuf::Timestamp earliest;
  if (const auto text = call.Text("startedAfter");
      text && !google::protobuf::util::TimeUtil::FromString(*text, &earliest)) {
    Fail(Code::kInvalidArgument, "`startedAfter` is {}; it must be an RFC 3339 time", Quote(*text));
  }
  earliest.set_seconds(std::clamp<int64_t>(earliest.seconds(), 0, INT64_MAX / 1'000'000'000 - 1));
  return {.metadata = ParseMetadataFilter(call.Text("metadata").value_or("")),
          .of_template = call.Text("template").value_or(""),
          .created_since = FromTimestamp(earliest),
          .order = SandboxQuery::Order::kNewestFirst};
}

// A page of large sandboxes is shorter, but not a page of their summaries.
Task<Page<Description>> Summaries(Call& call, SandboxQuery query) {
  Page<Description> page;
  do {
    const SandboxList found = co_await call.system.sandboxes.List(call.caller.tenant, query);
    std::ranges::transform(found.sandboxes(), std::back_inserter(page.items), Summarize);
    query.after = found.next_page_token();
    query.limit -= found.sandboxes_size();
  } while (!query.after.empty() && query.limit > 0);
  if (!query.after.empty()) page.next_token = query.after;
  co_return page;
}

Task<HttpResponse> List(Call& call) {
  const std::string order = call.Text("order").value_or("desc");
  if (order != "asc" && order != "desc")
    Fail(Code::kInvalidArgument, "`order` is {}; it must be asc or desc", Quote(order));
  SandboxQuery query = QueryOf(call);
  query.state = ParseStateFilter(call.Text("state").value_or(""));
  if (order == "asc") query.order = SandboxQuery::Order::kOldestFirst;
  query.limit = PageLimit(call);
  query.after = call.Text("nextToken").value_or("");
  const Page<Description> page = co_await Summaries(call, std::move(query));
  co_return page.WithToken(ArrayResponse(200, page.items));
}

// The older list has no pages.
Task<HttpResponse> ListRunning(Call& call) {
  SandboxQuery query = QueryOf(call);
  query.state = Sandbox::RUNNING;
  query.limit = SIZE_MAX;
  co_return ArrayResponse(200, (co_await Summaries(call, std::move(query))).items);
}

Task<HttpResponse> Kill(Call& call) {
  co_await call.system.sandboxes.Delete(call.SandboxInPath());
  co_return NoContent();
}

Task<Sandbox> GetRunning(Call& call, Code otherwise) {
  Sandbox sandbox = co_await call.system.sandboxes.Get(call.SandboxInPath());
  if (sandbox.state() != Sandbox::RUNNING) Fail(otherwise, "sandbox {} is paused", sandbox.id());
  co_return sandbox;
}

Task<HttpResponse> SetTimeout(Call& call) {
  const auto wanted = co_await call.Body<NewTimeout>();
  if (!wanted.has_timeout()) Fail(Code::kInvalidArgument, R"(it needs "timeout", in seconds)");
  co_await GetRunning(call, Code::kNotFound);
  co_await SetTimeToLive(call, call.SandboxInPath(), TimeToLiveMs(wanted.timeout()));
  co_return NoContent();
}

Task<HttpResponse> Prolong(Call& call) {
  constexpr uint32_t kLeastSeconds = 15;
  const auto wanted = co_await call.OptionalBody<Refresh>();
  const uint32_t ttl_ms = TimeToLiveMs(std::max(wanted.duration(), kLeastSeconds));
  if (EndsBefore(co_await GetRunning(call, Code::kNotFound), ttl_ms))
    co_await SetTimeToLive(call, call.SandboxInPath(), ttl_ms);
  co_return NoContent();
}

Task<HttpResponse> Pause(Call& call) {
  const auto wanted = co_await call.OptionalBody<PauseOptions>();
  const SandboxKey key = call.SandboxInPath();
  co_await GetRunning(call, Code::kConflict);
  if (wanted.require_healthy_guest() &&
      co_await Failure(
          WithDeadline(10s, "it", ReadUsage(call.system.sandboxes, key, call.http.memory())))) {
    Fail(Code::kUnavailable, "the agent of sandbox {} does not answer", key.id.str());
  }
  co_await call.system.sandboxes.Pause(key);
  if (wanted.has_memory() && !wanted.memory()) {
    SandboxUpdate update;
    update.set_reboot_on_resume(true);
    co_await call.system.sandboxes.Update(key, update);
  }
  co_return NoContent();
}

Task<HttpResponse> SetNetwork(Call& call) {
  const auto wanted = co_await call.Body<NetworkOptions>();
  if (wanted.has_allow_public_traffic() || wanted.has_mask_request_host() ||
      wanted.has_expose_localhost_ports() || !wanted.https_ports().empty()) {
    Fail(Code::kInvalidArgument, "how a sandbox's ports are reached is fixed when it is created");
  }
  const SandboxKey key = call.SandboxInPath();
  const Egress before = (co_await call.system.sandboxes.Get(key)).egress();
  co_await call.system.sandboxes.Update(
      key, ToUpdate(before, ToEgress(wanted, key.tenant, call.system.config)));
  co_return NoContent();
}

Task<HttpResponse> SetRetention(Call& call) {
  co_await call.system.sandboxes.Get(call.SandboxInPath());
  FailUnsupported("pausedRetentionSeconds");
}

}  // namespace

void AddSandboxRoutes(Routes& routes) {
  const auto with_routes = [&routes](auto handler) {
    return [&routes, handler](Call& call) { return handler(call, routes); };
  };
  for (const std::string version : {"", "/v2"}) {
    routes.Add("POST", version + "/sandboxes", with_routes(Create));
    routes.Add("POST", version + "/sandboxes/{id}/connect",
               with_routes(Reconnect<Intent::kConnect>));
  }
  routes.Add("GET", "/sandboxes", Listing<ListRunning>);
  routes.Add("GET", "/v2/sandboxes", Listing<List>);
  routes.Add("GET", "/sandboxes/{id}", with_routes(Describe));
  routes.Add("DELETE", "/sandboxes/{id}", Kill);
  routes.Add("POST", "/sandboxes/{id}/timeout", SetTimeout);
  routes.Add("POST", "/sandboxes/{id}/refreshes", Prolong);
  routes.Add("POST", "/sandboxes/{id}/pause", Pause);
  routes.Add("POST", "/sandboxes/{id}/resume", with_routes(Reconnect<Intent::kResume>));
  routes.Add("PUT", "/sandboxes/{id}/network", SetNetwork);
  routes.Add("PUT", "/sandboxes/{id}/paused-retention", SetRetention);
}

}  // namespace bulkhead::e2b
