// Ends the requests that are under way when their credential is revoked, on whichever api.
#pragma once

#include "api/client/callers.h"
#include "base/http/server.h"
#include "store/records/sandboxes.h"

namespace bulkhead {

class Revocations {
 public:
  // A revoked key is noticed at once, unless NATS loses the notice. That case, an expiry, a
  // suspension and a token that was rotated take up to `recheck`.
  Revocations(Callers& callers, ApiKeys& keys, Sandboxes& sandboxes, Duration recheck = 5s);

  // The reply, which is cancelled with kUnauthenticated when the caller's key is revoked. So is its
  // stream or its upgraded connection, later.
  Task<HttpResponse> Guard(const Caller& caller, Task<HttpResponse> reply);
  // The same for the holder of one of this sandbox's tokens, which also end when they are rotated.
  Task<HttpResponse> Guard(const Caller& holder, const Sandbox& stored, Task<HttpResponse> reply);

 private:
  struct Credential {
    auto operator<=>(const Credential&) const = default;

    Tenant tenant;
    std::string key_id;
    std::string sandbox_id;  // Both are empty for a key.
    std::string seed;
  };
  // Requests with one credential share one, so that the store is asked once for them all.
  class Watch;

  Task<HttpResponse> Guard(Credential credential, Task<HttpResponse> reply);
  Task<bool> IsGood(const Credential& credential);

  Callers& callers_;
  Sandboxes& sandboxes_;
  Duration recheck_;
  std::map<Credential, std::weak_ptr<Watch>> watches_;
  Nats::Subscription notices_;
};

}  // namespace bulkhead
