#include "api/e2b/visit.h"

#include "base/crypto.h"
#include "base/utf8.h"
#include "store/sandbox_state.h"

namespace bulkhead::e2b {

std::optional<Address> Address::Of(const Headers& headers, const Config& config) {
  const std::string host = ToLower(Cut(headers.Get("Host").value_or(""), ':').first);
  const auto [label, domain] = Cut(host, '.');
  const auto [port, id] = Cut(label, '-');
  if (ParseNumber<uint32_t>(port) && !id.empty() &&
      EqualsIgnoringCase(domain, Cut(config.e2b().domain(), ':').first)) {
    return Address{std::string(id), std::string(port)};
  }
  const auto named = headers.Get(kSandboxIdHeader);
  if (!named) return std::nullopt;
  const std::string usual_port = std::to_string(kEnvdPort);
  return Address{std::string(*named),
                 std::string(headers.Get(kSandboxPortHeader).value_or(usual_port))};
}

Task<Visit> Visit::ByToken(System& system, HttpRequest& request) {
  const std::string_view token = request.head.headers.Get(kAgentTokenHeader).value_or("");
  const std::optional<Address> address = Address::Of(request.head.headers, system.config);
  if (!address || token.find('.') == token.npos) {
    Fail(Code::kUnauthenticated, "name a sandbox in {}, and send its access token as {}",
         kSandboxIdHeader, kAgentTokenHeader);
  }
  const std::optional<SandboxRecord> record = co_await FindRecord(system, token, address->id);
  if (!record) FailSandboxGone();
  if (!IsToken(token, record->sandbox().agent_token()))
    Fail(Code::kUnauthenticated, "that is not this sandbox's access token");
  co_return Of(system, request, TenantOfToken(token), *record);
}

Visit Visit::Of(System& system, HttpRequest& request, const Tenant& tenant,
                const SandboxRecord& record) {
  if (record.sandbox().state() != Sandbox::RUNNING && !WakesOnUse(record)) FailSandboxGone();
  request.ChargeTo(tenant.str());
  return {system, request, {tenant, SandboxId(record.sandbox().id())}, record.sandbox()};
}

Task<WorkerAnswer> Visit::ReachAgent() const {
  try {
    co_return co_await system.sandboxes.ReachAgent(key);
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound && error.code() != Code::kConflict) throw;
  }
  FailSandboxGone();
}

Task<AgentCall> Visit::Ask(guest::Request request) const {
  AgentCall agent = co_await AgentCall::Start(co_await ReachAgent(), std::move(request));
  agent.Believe(Code::kUnauthenticated);
  co_return agent;
}

void FailSandboxGone() { Fail(Code::kUnavailable, "The sandbox was not found"); }

Task<std::optional<SandboxRecord>> FindRecord(System& system, std::string_view token,
                                              std::string_view id) {
  if (!Tenant::IsValid(Cut(token, '.').first) || !SandboxId::IsValid(id)) co_return std::nullopt;
  try {
    co_return (co_await system.store.sandboxes.Get({TenantOfToken(token), SandboxId(id)})).value;
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
  }
  co_return std::nullopt;
}

Tenant TenantOfToken(std::string_view token) { return Tenant(Cut(token, '.').first); }

bool IsToken(std::string_view given, std::string_view token) {
  return !token.empty() && EqualInConstantTime(given, token);
}

Task<HttpResponse> AsProxy(Task<HttpResponse> reply) {
  try {
    co_return co_await reply;
  } catch (const Error& error) {
    if (!error.transient()) throw;
    co_return ErrorResponse(502, error.what());
  }
}

std::string GuestPath(std::string_view path) {
  if (!IsUtf8(path)) Fail(Code::kInvalidArgument, "a path must be UTF-8");
  const bool anchored = path.empty() || path[0] == '/' || path == "~" || path.starts_with("~/");
  return Format("{}{}", anchored ? "" : "~/", path);
}

guest::Request FileRequestFor(guest::FileRequest::Kind kind, std::string_view path,
                              std::string_view user) {
  guest::Request request;
  guest::FileRequest& file = *request.mutable_file();
  file.set_kind(kind);
  file.set_path(GuestPath(path));
  file.set_user(ToValidUtf8(user));
  file.set_privileged(true);
  return request;
}

}  // namespace bulkhead::e2b
