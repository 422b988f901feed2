// Which NATS servers can keep what they acknowledge.
#pragma once

#include "base/clients/nats.h"

namespace bulkhead {

// The first that, when told to sync every write, also syncs the log that replicates it.
inline constexpr std::string_view kOldestNatsServer = "2.10.23";

// Of a version such as "2.11.4" or "2.12.0-RC.1".
bool IsSupportedNatsServer(std::string_view version);
// Throws kInvalidArgument if the server is older.
Task<> RequireSupportedServer(Nats& nats);

}  // namespace bulkhead
