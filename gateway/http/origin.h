// The connections to one origin, for one connection of a guest at a time. Nothing is shared between
// guests, so nobody can be handed a connection, or a reply, that was another's.
#pragma once

#include "gateway/http/http1.h"
#include "gateway/http/http2_session.h"
#include "gateway/net/dialer.h"

namespace bulkhead::gateway {

// Must outlive the exchanges that it opens.
class Origin {
 public:
  Origin(const Dialer& dialer, Destination to, std::optional<Alpn> tls);
  ~Origin();

  bool IsFor(const Destination& to, std::optional<Alpn> tls) const {
    return to == to_ && tls == offered_;
  }
  // `admit` is asked about the route, whether the connection is new or kept from earlier. A
  // `repeatable` request may be given one that turns out to be closed.
  Task<std::unique_ptr<Outbound>> Open(Dialer::Admit admit, bool repeatable);
  // For when one of them has proved to be dead.
  void DropIdleConnections();

 private:
  struct Http1Upstream;
  struct Http2Upstream;
  class Http1Outbound;

  std::unique_ptr<Outbound> Reuse(const Dialer::Admit& admit, bool repeatable);

  const Dialer& dialer_;
  const Destination to_;
  const std::optional<Alpn> offered_;
  std::optional<Alpn> tls_;  // Less, once the origin has declined HTTP/2.
  std::vector<std::unique_ptr<Http1Upstream>> idle_;
  std::shared_ptr<Http2Upstream> shared_;
  Semaphore negotiating_{1};
};

}  // namespace bulkhead::gateway
