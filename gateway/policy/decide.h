// The one function that says whether something may leave a sandbox.
#pragma once

#include "gateway/policy/grants.h"
#include "model/egress/path.h"
#include "model/egress/policy.h"
#include "schemas/audit.pb.h"

namespace bulkhead::gateway {

using egress::Policy;
using egress::Protocol;

struct RequestLine {
  std::string method;
  std::string path;  // As it is forwarded, without the query.
  bool websocket = false;
  std::optional<std::string> plain_path = egress::PlainPath(path);
};

// What a guest is about to do, as far as that is known yet. Learning more can only turn a yes into
// a no, so the gateway asks again at each step.
struct Intent {
  Destination to;
  std::optional<RequestLine> request;
  std::optional<Route> route;
};

struct Verdict {
  bool allowed() const { return reason == AuditEvent::ALLOWED; }

  AuditEvent::Reason reason = AuditEvent::NO_RULE;
  std::string rule;
  Protocol protocol = EgressRule::HTTP;  // How closely the connection must be watched.
  std::string secret;                    // To inject into this request.
};

Verdict Decide(const Policy& policy, const Intent& intent);

// Every secret that some request to this host could carry, and so that any reply could echo.
std::vector<std::string> SecretsFor(const Policy& policy, const Host& host);
// An exact name wins, and then the longest suffix.
std::optional<HeaderRule> HeadersFor(const Policy& policy, const Host& host);

}  // namespace bulkhead::gateway
