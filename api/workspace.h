// Processes and files in a sandbox, in no protocol's terms.
#pragma once

#include <functional>

#include "api/agent_call.h"

namespace bulkhead {

// The next bytes, or none at the end.
using ByteSource = std::function<Task<std::string>()>;

// Throws kInvalidArgument if the spec is malformed.
guest::Request SpawnRequest(const ProcessSpec& spec, const Config& config);

// Each of these sees through a request that has been started.
Task<ProcessList> CollectProcesses(AgentCall agent);
Task<ProcessInfo> SendInput(AgentCall agent, ByteSource input);
Task<FileInfo> SendContents(AgentCall agent, ByteSource contents);
Task<FileInfo> AwaitFileInfo(AgentCall agent);

// Of the last hour. It does not wake a paused sandbox, which has none to give.
Task<UsageList> ReadUsage(SandboxClient& sandboxes, const SandboxKey& key);

}  // namespace bulkhead
