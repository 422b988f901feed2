#include "api/mcp/tool_calls.h"

#include "base/crypto.h"

namespace bulkhead::mcp {
namespace {

constexpr size_t kMostCallsPerTenant = 256;

std::string CancelSubject(const McpClient& client, std::string_view id) {
  return Format("_bulkhead.cancellations.{}.{}", client.caller.tenant.str(),
                Sha256Hex(Format("{}\n{}", client.session, id)));
}

}  // namespace

bool ToolCalls::HasRoom(const Tenant& tenant) const {
  return under_way_.count(tenant) < kMostCallsPerTenant;
}

std::shared_ptr<RunningCall> ToolCalls::Begin(const McpClient& client, Request request) {
  if (!HasRoom(client.caller.tenant))
    Fail(Code::kExhausted, "{} tool calls are under way already", kMostCallsPerTenant);
  auto arguments = std::make_unique<Reservation>(client.account, Reservation::kRevocable);
  arguments->Set(MemoryToParse(request.arguments, /*binary=*/false, kCopiesOfMessage));
  const std::shared_ptr<RunningCall> running(
      new RunningCall{std::move(request), {system_, client.caller, client.policy, client.account}});
  std::optional<Nats::Subscription> cancellations;
  if (!client.session.empty()) {
    cancellations.emplace(system_.store.nats.Subscribe(
        CancelSubject(client, running->request.id),
        [running](const NatsMessage&) { running->call.cancelled.Set(); }));
  }
  under_way_.insert(client.caller.tenant);
  tasks_.Spawn(Run(client.caller, running, std::move(arguments), std::move(cancellations)));
  return running;
}

void ToolCalls::Cancel(const McpClient& client, const std::string& id) {
  if (!client.session.empty() && !id.empty())
    system_.store.nats.Publish({.subject = CancelSubject(client, id)});
}

Task<> ToolCalls::Run(Caller caller, std::shared_ptr<RunningCall> running,
                      std::unique_ptr<Reservation>, std::optional<Nats::Subscription>) {
  ToolCall& call = running->call;
  // It may outlast its connection, but neither its key nor its memory.
  const auto until_dropped = [&]() -> Task<HttpResponse> {
    co_await call.account.holder->dropped.Wait();
    co_return HttpResponse();
  };
  TaskSet watch;
  watch.Spawn([&]() -> Task<> {
    co_await Failure(system_.revocations.Guard(caller, until_dropped()));
    call.cancelled.Set();
  });
  ToolResult result = co_await CallTool(running->request, call);
  calls_.Add({{"tool", running->request.tool}, {"result", result.is_error ? "error" : "ok"}});
  // The reply may be slow to leave.
  Arguments().Swap(&call.arguments);
  std::string().swap(running->request.arguments);
  running->ended = true;
  running->result.Resolve(std::move(result));
  under_way_.erase(under_way_.find(call.caller.tenant));
}

}  // namespace bulkhead::mcp
