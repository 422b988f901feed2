#include "api/e2b/visit.h"

#include "base/text/utf8.h"
#include "model/sandbox_state.h"

namespace bulkhead::e2b {

std::optional<Address> Address::Of(const Headers& headers, const Config& config) {
  const std::string host = ToLower(Cut(headers.Get("Host").value_or(""), ':').first);
  const auto [label, domain] = Cut(host, '.');
  const auto [port, id] = Cut(label, '-');
  if (ParseNumber<uint32_t>(port) && !id.empty() &&
      EqualsIgnoringCase(domain, Cut(config.e2b().domain(), ':').first)) {
    return Address{std::string(id), std::string(port), PageOrigin::kOwn};
  }
  const auto named = headers.Get(kSandboxIdHeader);
  if (!named) return std::nullopt;
  const std::string usual_port = std::to_string(kEnvdPort);
  return Address{std::string(*named),
                 std::string(headers.Get(kSandboxPortHeader).value_or(usual_port)),
                 PageOrigin::kApi};
}

Task<Visit> Visit::ByToken(System& system, HttpRequest& request, TokenKind kind) {
  const std::string_view header =
      kind == TokenKind::kAgent ? kAgentTokenHeader : kTrafficTokenHeader;
  const std::string_view token = request.head.headers.Get(header).value_or("");
  const std::optional<Tenant> tenant = TenantOfToken(token);
  const std::optional<Address> address = Address::Of(request.head.headers, system.config);
  if (!address || !tenant) {
    Fail(Code::kUnauthenticated, "name a sandbox in {}, and send its access token as {}",
         kSandboxIdHeader, header);
  }
  const std::optional<SandboxRecord> record = co_await system.FindSandbox(tenant, address->id);
  if (!record) FailSandboxGone();
  const auto holder = co_await FindHolder(system.callers, record->sandbox(), kind, token);
  if (!holder)
    Fail(Code::kUnauthenticated, "that is not this sandbox's access token, or it was revoked");
  co_return Of(system, request, *tenant, *record, holder);
}

Visit Visit::Of(System& system, HttpRequest& request, const Tenant& tenant,
                const SandboxRecord& record, std::optional<Caller> holder) {
  if (record.sandbox().state() != Sandbox::RUNNING && !Allows(record, SandboxStep::kWake))
    FailSandboxGone();
  request.ChargeTo(tenant.str());
  const SandboxKey key{tenant, SandboxId(record.sandbox().id())};
  return {system, request, key, record.sandbox(), std::move(holder)};
}

Task<HttpResponse> Visit::Guard(Task<HttpResponse> reply) const {
  return holder ? system.revocations.Guard(*holder, sandbox, std::move(reply)) : std::move(reply);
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
  AgentCall agent =
      co_await AgentCall::Start(co_await ReachAgent(), std::move(request), http.memory());
  agent.PassThrough(Code::kUnauthenticated);
  co_return agent;
}

void FailSandboxGone() { Fail(Code::kUnavailable, "The sandbox was not found"); }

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
