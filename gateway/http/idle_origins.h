// The origins whose guest has just hung up. A program that connects anew for each request, as curl
// in a loop does, then pays for no second handshake. Each sandbox has its own.
#pragma once

#include <list>

#include "gateway/http/origin.h"

namespace bulkhead::gateway {

class IdleOrigins {
 public:
  explicit IdleOrigins(const Dialer& dialer) : dialer_(dialer) {}

  // One that was kept for this, or else a new one.
  std::unique_ptr<Origin> Take(const Destination& to, std::optional<Alpn> tls);
  // It has no exchange open.
  void Keep(std::unique_ptr<Origin> origin);

 private:
  Task<> CloseExpired();

  const Dialer& dialer_;
  std::list<std::pair<std::unique_ptr<Origin>, Time>> kept_;  // Each until then; soonest first.
  TaskSet closer_;
};

}  // namespace bulkhead::gateway
