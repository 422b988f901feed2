// What the tools do. schemas/mcp.json describes them to a model.
#pragma once

#include "api/mcp/protocol.h"
#include "api/system.h"
#include "schemas/mcp.pb.h"

namespace bulkhead::mcp {

struct ToolCall {
  // The sandbox that the arguments name. It must be one of the tools' own, with their policy, or
  // naming it would be a way to a wider network.
  Task<SandboxKey> NamedSandbox() const;

  System& system;
  Tenant tenant;
  Egress egress;
  Arguments arguments;
  Event cancelled;  // Stops code that runs. All else is short, and is better finished.
};

// A failure is a result too, so that the model can read it and try again.
Task<ToolResult> CallTool(const Request& request, ToolCall& call);

Task<ToolResult> ReadFileTool(ToolCall& call);
Task<ToolResult> WriteFileTool(ToolCall& call);

}  // namespace bulkhead::mcp
