// Requests that are addressed to a sandbox rather than to the control API. They carry one of that
// sandbox's tokens in place of an API key.
#pragma once

#include "api/agent_call.h"
#include "api/e2b/routes.h"

namespace bulkhead::e2b {

constexpr uint16_t kEnvdPort = 49983;
constexpr std::string_view kAgentTokenHeader = "X-Access-Token";
constexpr std::string_view kSandboxIdHeader = "E2b-Sandbox-Id";
constexpr std::string_view kSandboxPortHeader = "E2b-Sandbox-Port";

struct Address {
  // From a Host of the form <port>-<id>.<domain>, or else from the two headers.
  static std::optional<Address> Of(const Headers& headers, const Config& config);

  std::string id;
  std::string port;
};

// An admitted request, for a sandbox that runs or may be woken.
struct Visit {
  // kUnauthenticated without the agent token. Like all below, these throw kUnavailable if the
  // sandbox is paused or gone, in the words that the SDKs look for.
  static Task<Visit> ByToken(System& system, HttpRequest& request);
  // For a caller that has checked some credential against the record.
  static Visit Of(System& system, HttpRequest& request, const Tenant& tenant,
                  const SandboxRecord& record);

  Task<WorkerAnswer> ReachAgent() const;
  // A user that the image lacks is kUnauthenticated.
  Task<AgentCall> Ask(guest::Request request) const;

  System& system;
  HttpRequest& http;
  SandboxKey key;
  Sandbox sandbox;
};

[[noreturn]] void FailSandboxGone();
// The record, among those of the tenant that the token names. The token is not checked.
Task<std::optional<SandboxRecord>> FindRecord(System& system, std::string_view token,
                                              std::string_view id);
Tenant TenantOfToken(std::string_view token);
bool IsToken(std::string_view given, std::string_view token);

// The SDKs take only 502 to mean that a sandbox is out of reach.
Task<HttpResponse> AsProxy(Task<HttpResponse> reply);

// As envd reads a path: from the user's home, unless it is absolute or empty.
std::string GuestPath(std::string_view path);
// With root's rights, as in envd; the user decides only the home and the owner.
guest::Request FileRequestFor(guest::FileRequest::Kind kind, std::string_view path,
                              std::string_view user);

}  // namespace bulkhead::e2b
