// The tool calls that are under way. They run apart from their replies, so that a client that
// leaves cannot leave a sandbox half made.
#pragma once

#include "api/mcp/tools.h"
#include "base/async/task_set.h"
#include "base/metrics.h"

namespace bulkhead::mcp {

struct McpClient {
  Caller caller;
  std::string session;  // Empty if it has not shaken hands.
  Egress policy;
  MemoryAccount account;
};

struct RunningCall {
  Request request;
  ToolCall call;
  Promise<ToolResult> result;
  bool ended = false;
};

class ToolCalls {
 public:
  explicit ToolCalls(System& system) : system_(system) {}

  bool HasRoom(const Tenant& tenant) const;
  // kExhausted if there is no room.
  std::shared_ptr<RunningCall> Begin(const McpClient& client, Request request);
  // On whichever api the call runs.
  void Cancel(const McpClient& client, const std::string& id);

 private:
  Task<> Run(Caller caller, std::shared_ptr<RunningCall> running,
             std::unique_ptr<Reservation> arguments,
             std::optional<Nats::Subscription> cancellations);

  System& system_;
  Counter calls_{"bulkhead_mcp_tool_calls_total", "Calls of MCP tools."};
  std::multiset<Tenant> under_way_;
  TaskSet tasks_;
};

}  // namespace bulkhead::mcp
