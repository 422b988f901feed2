// One VM at the gateway: its link, and the connections that come over it.
#pragma once

#include "base/link/link.h"
#include "gateway/connection.h"

namespace bulkhead::gateway {

class Sandbox {
 public:
  Sandbox(const Services& services, Identity identity, Policy policy, EgressReport earlier);

  // Carries the link over this channel from now on. Connections that were open go on.
  void UseChannel(Fd channel);
  // Ends every connection for good, each with its audit event.
  void Disconnect();

  PolicyEnforcer& enforcer() { return context_.enforcer; }

 private:
  Task<> Carry(Fd channel);
  Task<> AcceptConnections();

  SandboxContext context_;
  Link link_;
  TaskSet carrier_;
  TaskSet acceptor_;
};

}  // namespace bulkhead::gateway
