// Lets API keys be used on NATS, each for its own tenant's subjects. See docs/operations/teams.md.
//
// NATS asks an api whom to admit, and keeps each client to the subjects that the answer lists. But
// JetStream acknowledges to whatever subject a publisher names, which could be another tenant's
// record. So these clients are kept out of JetStream's account, and the apis carry messages between
// the two. They are in the system account because with any third one, the first would lose its
// JetStream.
#pragma once

#include "api/client/system.h"

namespace bulkhead {

// Until it is cancelled. It does nothing without `nats.system_url`.
Task<> ServeNatsClients(System& system);

}  // namespace bulkhead
