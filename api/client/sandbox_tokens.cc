#include "api/client/sandbox_tokens.h"

#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr size_t kTokenDigits = 40;

}  // namespace

std::string DeriveToken(const std::string& seed, const Caller& holder) {
  if (holder.role == Role::kViewer) return "";
  if (seed.empty() || holder.key_id.empty()) return seed;
  return Format("{}.{}.{}", holder.tenant.str(), holder.key_id,
                Sha256Hex(holder.key_digest + seed).substr(0, kTokenDigits));
}

std::string TokenOf(const Sandbox& stored, TokenKind kind, const Caller& holder) {
  if (kind == TokenKind::kAccess) return DeriveToken(stored.access_token(), holder);
  std::string agent = DeriveToken(stored.agent_token(), holder);
  if (kind == TokenKind::kAgent || agent.empty()) return agent;
  return agent.substr(0, agent.rfind('.') + 1) +
         Sha256Hex("traffic " + agent).substr(0, kTokenDigits);
}

Sandbox AsSeenBy(const Caller& caller, Sandbox stored) {
  stored.set_access_token(TokenOf(stored, TokenKind::kAccess, caller));
  stored.set_agent_token(TokenOf(stored, TokenKind::kAgent, caller));
  return stored;
}

std::optional<Tenant> TenantOfToken(std::string_view token) {
  const auto [tenant, rest] = Cut(token, '.');
  if (!Tenant::IsValid(tenant) || rest.empty()) return std::nullopt;
  return Tenant(tenant);
}

Task<std::optional<Caller>> FindHolder(Callers& callers, const Sandbox& stored, TokenKind kind,
                                       std::string_view token) {
  return FindHolder(callers, token, [&stored, kind](const Caller& holder) {
    return TokenOf(stored, kind, holder);
  });
}

Task<std::optional<Caller>> FindHolder(Callers& callers, std::string_view token,
                                       std::function<std::string(const Caller&)> expected) {
  const std::optional<Tenant> tenant = TenantOfToken(token);
  if (!tenant) co_return std::nullopt;
  const auto [key_id, digest] = Cut(Cut(token, '.').second, '.');
  const std::optional<Caller> holder =
      co_await callers.Find(*tenant, std::string(digest.empty() ? "" : key_id));
  if (!holder || !EqualInConstantTime(token, expected(*holder))) co_return std::nullopt;
  co_return holder;
}

}  // namespace bulkhead
