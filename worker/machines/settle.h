// Tells a machine's agent what its template wants.
#pragma once

#include "schemas/template.pb.h"
#include "worker/machines/machine.h"

namespace bulkhead {

// For a request that carries a user's wishes: the agent's refusal is kInvalidArgument.
Task<> Instruct(Machine& machine, const guest::Request& request);
// Gives the guest's programs the user, folder and variables of these settings.
Task<> Settle(Machine& machine, const TemplateSettings& settings);

}  // namespace bulkhead
