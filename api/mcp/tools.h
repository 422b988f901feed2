// What the tools do. schemas/mcp.json describes them to a model.
#pragma once

#include "api/client/agent_call.h"
#include "api/client/system.h"
#include "api/mcp/protocol.h"
#include "schemas/mcp.pb.h"

namespace bulkhead::mcp {

// A request's tree, its arguments as text and as a message, and their parsers' buffers.
constexpr size_t kCopiesOfMessage = 7;
// From an image's bytes to its place in an event.
constexpr size_t kCopiesOfImage = 8;

struct ToolCall {
  // The sandbox that the arguments name. It must be one of the tools' own, with their policy, or
  // naming it would be a way to a wider network.
  Task<SandboxKey> NamedSandbox() const;

  System& system;
  Caller caller;
  Egress egress;
  MemoryAccount account;
  AnswerMemory result_memory{account};
  Arguments arguments;
  Event cancelled;  // Stops code that runs. All else is short, and is better finished.
  ActivityEvent activity;
};

// A failure is a result too, so that the model can read it and try again.
Task<ToolResult> CallTool(const Request& request, ToolCall& call);

Task<ToolResult> ReadFileTool(ToolCall& call);
Task<ToolResult> WriteFileTool(ToolCall& call);

}  // namespace bulkhead::mcp
