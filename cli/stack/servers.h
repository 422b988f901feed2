// How a stack runs its own nats-server and redis-server: on loopback, behind passwords.
#pragma once

#include "cli/stack/data_folder.h"

namespace bulkhead {

// Each writes the server's configuration into the folder. They throw if it is not installed.
// With `sync`, NATS acknowledges a write only once the disk has it.
Task<Command> NatsCommand(const DataFolder& folder, const Installation& installation, bool sync);
Command RedisCommand(const DataFolder& folder, const Installation& installation);

std::string NatsUrl(const Installation& installation);
// May submit jobs and hear results, for any tenant, and nothing else.
std::string NatsClientUrl(const Installation& installation);
// May ask the server about itself.
std::string NatsSystemUrl(const Installation& installation);
std::string RedisUrl(const Installation& installation);

}  // namespace bulkhead
