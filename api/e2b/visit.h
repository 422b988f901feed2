// Requests that are addressed to a sandbox rather than to the control API. They carry one of that
// sandbox's tokens in place of an API key.
#pragma once

#include "api/client/agent_call.h"
#include "api/client/sandbox_tokens.h"
#include "api/e2b/routes.h"
#include "api/guest_content.h"

namespace bulkhead::e2b {

constexpr uint16_t kEnvdPort = 49983;
constexpr std::string_view kAgentTokenHeader = "X-Access-Token";
constexpr std::string_view kTrafficTokenHeader = "E2B-Traffic-Access-Token";
constexpr std::string_view kSandboxIdHeader = "E2b-Sandbox-Id";
constexpr std::string_view kSandboxPortHeader = "E2b-Sandbox-Port";

struct Address {
  // From a Host of the form <port>-<id>.<domain>, or else from the two headers.
  static std::optional<Address> Of(const Headers& headers, const Config& config);

  std::string id;
  std::string port;
  PageOrigin origin;
};

// An admitted request, for a sandbox that runs or may be woken.
struct Visit {
  // kUnauthenticated without a token of that kind. Like all below, these throw kUnavailable if the
  // sandbox is paused or gone, in the words that the SDKs look for.
  static Task<Visit> ByToken(System& system, HttpRequest& request,
                             TokenKind kind = TokenKind::kAgent);
  // For a caller that has checked some credential against the record.
  static Visit Of(System& system, HttpRequest& request, const Tenant& tenant,
                  const SandboxRecord& record, std::optional<Caller> holder);

  // The reply, which ends when the credential that admitted the request is revoked.
  Task<HttpResponse> Guard(Task<HttpResponse> reply) const;
  Task<WorkerAnswer> ReachAgent() const;
  // A user that the image lacks is kUnauthenticated.
  Task<AgentCall> Ask(guest::Request request) const;

  System& system;
  HttpRequest& http;
  SandboxKey key;
  Sandbox sandbox;
  std::optional<Caller> holder;  // Nobody, at an open port.
};

[[noreturn]] void FailSandboxGone();

// The SDKs take only 502 to mean that a sandbox is out of reach.
Task<HttpResponse> AsProxy(Task<HttpResponse> reply);

// As envd reads a path: from the user's home, unless it is absolute or empty.
std::string GuestPath(std::string_view path);
// With root's rights, as in envd; the user decides only the home and the owner.
guest::Request FileRequestFor(guest::FileRequest::Kind kind, std::string_view path,
                              std::string_view user);

}  // namespace bulkhead::e2b
