// Processes and files in a sandbox, in no protocol's terms.
#pragma once

#include "api/client/agent_call.h"
#include "base/json/transcoder.h"

namespace bulkhead {

// Throws kInvalidArgument if the spec is malformed.
guest::Request SpawnRequest(const ProcessSpec& spec, const Config& config);

// Each of these sees through a request that has been started.
Task<ProcessList> CollectProcesses(AgentCall agent, AnswerMemory& memory);
Task<ProcessInfo> SendInput(AgentCall agent, ByteSource input);
Task<FileInfo> SendContents(AgentCall agent, ByteSource contents);
Task<FileInfo> AwaitFileInfo(AgentCall agent);

// It is one, or a link to one.
inline bool LeadsToFolder(const FileInfo& info) {
  return (info.has_resolved() ? info.resolved().type() : info.type()) == FileInfo::DIRECTORY;
}

// Of the last hour. It does not wake a paused sandbox, which has none to give.
Task<UsageList> ReadUsage(SandboxClient& sandboxes, const SandboxKey& key, MemoryAccount account);

}  // namespace bulkhead
