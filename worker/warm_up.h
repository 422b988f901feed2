// Brings a template's VM to the state in which it waits for a job.
//
// What goes wrong because of the template's own settings is kInvalidArgument.
#pragma once

#include "schemas/template.pb.h"
#include "worker/machine.h"

namespace bulkhead {

// A line on what is being done, for someone who waits.
using Progress = std::function<void(const std::string&)>;

// After a boot: the settings, and the start command until it is ready.
Task<> StartServices(Machine& machine, const TemplateSettings& settings, const Progress& progress);
// Before the snapshot: the page cache, and the parked interpreters.
Task<> WarmUp(Machine& machine, const TemplateSettings& settings, const Progress& progress);
// In each slot. An emulator translates code when it first runs, which is most of the cost of a
// short job. This takes the way through the agent, the kernel and the interpreter that one will.
Task<> Rehearse(Machine& machine, const TemplateSettings& settings);

}  // namespace bulkhead
