// Brings a template's VM to the state in which it waits for a job.
//
// What goes wrong because of the template's own settings is kInvalidArgument.
#pragma once

#include "schemas/template.pb.h"
#include "worker/machines/machine.h"
#include "worker/machines/template_cache.h"

namespace bulkhead {

// After a boot: the settings, and the start command until it is ready.
Task<> StartServices(Machine& machine, const TemplateSettings& settings, const Progress& progress);

// What is done once, for an imprint, can be thorough. What every slot repeats must be brief. Where
// each copy has to load all that its snapshot holds, that must be lean.
enum class Scope { kLean, kBrief, kThorough };

// Before the snapshot: the page cache, and the parked interpreters.
Task<> WarmUp(Machine& machine, const TemplateSettings& settings, Scope scope,
              const Progress& progress);
// An emulator translates code when it first runs, which is most of the cost of a short job. This
// takes the way through the agent, the kernel and the interpreter that one will. A VM can do it
// once.
Task<> Rehearse(Machine& machine, const TemplateSettings& settings, Scope scope);
// For a VM that is to run a shell script: a few programs, joined by pipes.
Task<> RehearseCommands(Machine& machine);
// For one that is to run JavaScript. It comes after any rehearsal.
Task<> ParkNode(Machine& machine);
// The brief rehearsal, but as a real job, after which the VM is of no more use.
Task<> RunTypicalJob(Machine& machine, const TemplateSettings& settings);
// It changes with what a thorough rehearsal does.
std::string RehearsalDigest();

}  // namespace bulkhead
