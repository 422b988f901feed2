#include "worker/request_handler.h"

#include "base/io/socket.h"
#include "base/text/utf8.h"
#include "worker/programs/execution.h"

namespace bulkhead {
namespace {

Task<> Exec(const RunningSandbox::Visit& visit, MessageStream& api) {
  auto spec = co_await api.Expect<JobSpec>();
  visit.AddVariablesTo(spec);
  Execution execution(spec);
  TaskSet hang_up;
  hang_up.Spawn([&]() -> Task<> {
    co_await Failure(api.Receive<JobSpec>());
    execution.Cancel();
  });
  Result result = co_await execution.Run(*visit.machine, Execution::Purpose::kVisit);
  result.mutable_timings()->set_total_ms(result.timings().run_ms() + result.timings().collect_ms());
  co_await api.Send(result);
}

// Ends with the agent's side: the api may never close its own.
Task<> LeadToAgent(const RunningSandbox::Visit& visit, MessageStream& api) {
  const std::unique_ptr<Stream> agent = visit.machine->OpenStream();
  const auto forward = [&]() -> Task<> {
    for (std::string bytes; !(bytes = co_await api.reader().Read()).empty();) {
      if (co_await Failure(agent->Write(bytes))) break;
    }
    agent->CloseWrite();
    co_await Forever();
  };
  co_await Race(forward(), Copy(*agent, api.stream()));
}

}  // namespace

Task<> RequestHandler::Serve(Fd listener) {
  return ServeConnections(std::move(listener), 1024, [this](Fd socket) {
    return Discard(Failure(ServeLink(std::move(socket))));
  });
}

Task<> RequestHandler::ServeLink(Fd socket) {
  const std::unique_ptr<Stream> channel = co_await handshake_.Admit(std::move(socket));
  Link link(Link::Side::kResponder, 4096);
  const auto accept = [&]() -> Task<> {
    for (;;) orders_.Spawn(Discard(Failure(Take(co_await link.Accept()))));
  };
  co_await Race(link.Serve(*channel), accept());
}

Task<> RequestHandler::Take(std::unique_ptr<Stream> stream) {
  MessageStream api(std::move(stream), 2 * kMaxRequestBytes);
  const auto order = co_await api.Expect<SandboxOrder>();
  SandboxAnswer answer;
  std::optional<RunningSandbox::Visit> visit;
  try {
    visit = co_await CarryOut(order, answer);
  } catch (const Error& error) {
    answer.mutable_error()->set_code(std::string(CodeName(error.code())));
    answer.mutable_error()->set_message(ToValidUtf8(error.what()));
  }
  // Not before its VM counts here, or the place and the quota would seem free for a moment.
  if (!order.claim().empty()) claimed_(order.claim());
  co_await api.Send(answer);
  if (visit) co_await (order.exec() ? Exec(*visit, api) : LeadToAgent(*visit, api));
  api.stream().CloseWrite();
}

Task<std::optional<RunningSandbox::Visit>> RequestHandler::CarryOut(const SandboxOrder& order,
                                                                    SandboxAnswer& answer) {
  const SandboxKey key{Tenant(order.tenant()), SandboxId(order.id())};
  if (order.has_inspect()) co_return co_await sandboxes_.Inspect(key.tenant, order.inspect());
  const std::shared_ptr<RunningSandbox> resident =
      order.has_adopt() ? co_await sandboxes_.Adopt(key, order.adopt()) : sandboxes_.Find(key);
  std::optional<RunningSandbox::Visit> visit;
  switch (order.kind_case()) {
    case SandboxOrder::kPause:
      co_await resident->Pause();
      break;
    case SandboxOrder::kRemove:
      co_await resident->Delete();
      break;
    case SandboxOrder::kSnapshot:
      *answer.mutable_snapshot() = co_await resident->TakeSnapshot(order.snapshot());
      break;
    case SandboxOrder::kRollback:
      co_await resident->RollBack(order.rollback());
      break;
    case SandboxOrder::kUpdate:
      co_await resident->Update(order.update());
      break;
    case SandboxOrder::kExec:
    case SandboxOrder::kGuest:
      visit = co_await resident->Enter(order.exec() ? RunningSandbox::Errand::kProgram
                                                    : RunningSandbox::Errand::kOther);
      break;
    case SandboxOrder::KIND_NOT_SET:
      Fail(Code::kInvalidArgument, "this worker is too old for the request");
    default:
      break;
  }
  *answer.mutable_sandbox() = resident->sandbox();
  co_return visit;
}

}  // namespace bulkhead
