#include "api/mcp/tools.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "api/access/gate.h"
#include "api/client/interpreter.h"
#include "api/json_reply.h"
#include "api/mcp/transcript.h"
#include "base/async/offload.h"
#include "base/text/text.h"

namespace bulkhead::mcp {
namespace {

constexpr const char* kMakerLabel = "createdBy";
constexpr const char* kMaker = "mcp";

ToolResult Structured(const nlohmann::json& value) {
  const std::string json = value.dump();
  return {.content = {{json}}, .structured = json};
}

bool IsOurs(const Sandbox& sandbox, const ToolCall& call) {
  const auto maker = sandbox.metadata().find(kMakerLabel);
  return maker != sandbox.metadata().end() && maker->second == kMaker &&
         ToCanonicalBinary(sandbox.egress()) == ToCanonicalBinary(call.egress);
}

SandboxSpec SpecFor(const ToolCall& call) {
  SandboxSpec spec;
  spec.set_template_(call.arguments.template_().empty() ? "data" : call.arguments.template_());
  (*spec.mutable_metadata())[kMakerLabel] = kMaker;
  (*spec.mutable_metadata())["name"] = call.arguments.name();
  if (call.egress.ByteSizeLong() > 0) *spec.mutable_egress() = call.egress;
  return spec;
}

Cell CellOf(const ToolCall& call) {
  const Arguments& arguments = call.arguments;
  const Config::Jobs& limits = call.system.config.jobs();
  Cell cell;
  cell.set_code(arguments.code());
  cell.set_language(arguments.language().empty() ? "python" : arguments.language());
  cell.set_timeout_ms(std::min(limits.default_timeout_ms(), limits.max_timeout_ms()));
  if (!arguments.has_timeout_seconds()) return cell;
  const double milliseconds = std::ceil(arguments.timeout_seconds() * 1000);
  if (!(milliseconds > 0 && milliseconds <= limits.max_timeout_ms())) {
    Fail(Code::kInvalidArgument, R"("timeout_seconds" must be above 0 and at most {})",
         limits.max_timeout_ms() / 1000);
  }
  cell.set_timeout_ms(static_cast<uint32_t>(milliseconds));
  return cell;
}

Task<ToolResult> RunIn(SandboxKey key, const Cell& cell, ToolCall& call) {
  Transcript transcript;
  const auto run = [&]() -> Task<> {
    const std::shared_ptr<RunningCell> running =
        co_await Interpreter(call.system, key, call.account).Start(cell);
    co_await running->Follow([&](CellEvent event) -> Task<> {
      transcript.Add(event);
      co_await call.result_memory.Grow(kCopiesOfImage * transcript.image_bytes());
    });
  };
  if (!call.cancelled.is_set()) co_await Race(run(), call.cancelled.Wait());
  co_return transcript.Result();
}

Task<ToolResult> RunCodeTool(ToolCall& call) {
  const Cell cell = CellOf(call);
  if (!call.arguments.sandbox_id().empty()) {
    const SandboxKey key = co_await call.NamedSandbox();
    if (call.arguments.restart())
      co_await Interpreter(call.system, key, call.account).Restart(cell.language());
    co_return co_await RunIn(key, cell, call);
  }
  SandboxSpec spec = SpecFor(call);
  spec.mutable_metadata()->clear();  // No other call can use it.
  spec.set_snapshot_interval_ms(0);
  // In case this api dies before it can delete it.
  spec.set_ttl_ms(std::min<uint64_t>(cell.timeout_ms() + uint64_t{600'000}, UINT32_MAX));
  const SandboxKey key{call.caller.tenant,
                       SandboxId((co_await call.system.sandboxes.Create(call.caller, spec)).id())};
  std::optional<ToolResult> result;
  const auto error = co_await Failure(StoreResult(RunIn(key, cell, call), result));
  co_await Failure(call.system.sandboxes.Delete(key));
  if (error) throw Error(*error);
  co_return std::move(*result);
}

Task<ToolResult> CreateTool(ToolCall& call) {
  const Sandbox sandbox = co_await call.system.sandboxes.Create(call.caller, SpecFor(call));
  call.activity.add_made(sandbox.id());
  co_return Structured({{"sandbox_id", sandbox.id()}});
}

Task<ToolResult> ListTool(ToolCall& call) {
  Reservation memory(call.account);
  co_await memory.Grow(kListMemory);
  std::vector<nlohmann::json> entries;
  SandboxQuery query{.metadata = {{kMakerLabel, kMaker}}, .limit = 1000};
  do {
    const SandboxList page = co_await call.system.sandboxes.List(call.caller.tenant, query);
    for (const Sandbox& sandbox : page.sandboxes()) {
      if (!IsOurs(sandbox, call)) continue;
      std::vector<nlohmann::json> snapshots;
      const SandboxKey key{call.caller.tenant, SandboxId(sandbox.id())};
      for (const Snapshot& snapshot : co_await call.system.snapshots.ListManual(key))
        snapshots.push_back({{"snapshot_id", snapshot.id()}, {"name", snapshot.name()}});
      const auto& labels = sandbox.metadata();
      entries.push_back({{"sandbox_id", sandbox.id()},
                         {"name", labels.contains("name") ? labels.at("name") : ""},
                         {"template", sandbox.template_()},
                         {"state", ToLower(Sandbox::State_Name(sandbox.state()))},
                         {"snapshots", snapshots}});
    }
    query.after = page.next_page_token();
  } while (!query.after.empty());
  co_return Structured({{"sandboxes", entries}});
}

// No tool could reach its snapshots afterwards, so they would only pile up.
Task<ToolResult> DeleteTool(ToolCall& call) {
  const SandboxKey key = co_await call.NamedSandbox();
  co_await call.system.sandboxes.Delete(key);
  for (const Snapshot& snapshot : co_await call.system.snapshots.ListManual(key))
    co_await call.system.snapshots.Delete(call.caller.tenant, snapshot.id());
  co_return ToolResult{.content = {{Format("Deleted sandbox {}.", key.id.str())}}};
}

Task<ToolResult> SnapshotTool(ToolCall& call) {
  const SandboxKey key = co_await call.NamedSandbox();
  const Snapshot snapshot = co_await call.system.sandboxes.TakeSnapshot(key, call.arguments.name());
  call.activity.add_made(snapshot.id());
  co_return Structured({{"snapshot_id", snapshot.id()}});
}

Task<ToolResult> RollBackTool(ToolCall& call) {
  const SandboxKey key = co_await call.NamedSandbox();
  const std::string& id = call.arguments.snapshot_id();
  // Another sandbox's snapshot would show what is in that sandbox.
  const std::string owner =
      (co_await call.system.snapshots.Get(call.caller.tenant, id)).snapshot().sandbox_id();
  if (!IsOurs(co_await call.system.sandboxes.Get({call.caller.tenant, SandboxId(owner)}), call))
    Fail(Code::kPermissionDenied, "snapshot {} is not of one of these tools' sandboxes", Quote(id));
  co_await call.system.sandboxes.RollBack(key, id);
  co_return ToolResult{.content = {{Format("Sandbox {} is as it was at {}.", key.id.str(), id)}}};
}

Task<ToolResult> ForkTool(ToolCall& call) {
  const SandboxKey key = co_await call.NamedSandbox();
  ForkRequest request;
  if (call.arguments.has_count()) request.set_count(call.arguments.count());
  const SandboxList forks = co_await call.system.sandboxes.Fork(call.caller, key, request);
  std::vector<std::string> ids;
  for (const Sandbox& fork : forks.sandboxes()) ids.push_back(fork.id());
  call.activity.mutable_made()->Assign(ids.begin(), ids.end());
  co_return Structured({{"sandbox_ids", ids}});
}

}  // namespace

Task<SandboxKey> ToolCall::NamedSandbox() const {
  const std::string& id = arguments.sandbox_id();
  if (!SandboxId::IsValid(id)) Fail(Code::kNotFound, "there is no sandbox {}", Quote(id));
  const SandboxKey key{caller.tenant, SandboxId(id)};
  if (!IsOurs(co_await system.sandboxes.Get(key), *this)) {
    Fail(Code::kPermissionDenied,
         "sandbox {} was not made by these tools, or has another egress policy; use create_sandbox",
         id);
  }
  co_return key;
}

Task<ToolResult> CallTool(const Request& request, ToolCall& call) {
  static const std::map<std::string_view, Task<ToolResult> (*)(ToolCall&)> kTools = {
      {"create_sandbox", CreateTool}, {"delete_sandbox", DeleteTool},
      {"fork_sandbox", ForkTool},     {"list_sandboxes", ListTool},
      {"read_file", ReadFileTool},    {"rollback_sandbox", RollBackTool},
      {"run_code", RunCodeTool},      {"snapshot_sandbox", SnapshotTool},
      {"write_file", WriteFileTool}};
  try {
    call.arguments = co_await OffloadIfLarge(request.arguments.size(), [request] {
      CheckArguments(request);
      return FromJson<Arguments>(request.arguments);
    });
    const Rule& rule = RuleFor("tool " + request.tool);
    call.activity.set_target(call.arguments.sandbox_id());
    co_await Authorize(call.system, rule, call.caller, call.arguments.sandbox_id());
    std::optional<ToolResult> result;
    const auto error = co_await Failure(StoreResult(kTools.at(request.tool)(call), result));
    co_await LogActivity(call.system, rule, call.caller, call.activity, error);
    if (error) throw Error(*error);
    co_return std::move(*result);
  } catch (const std::exception& error) {
    co_return ToolResult{.content = {{error.what()}}, .is_error = true};
  }
}

}  // namespace bulkhead::mcp
