#include "worker/request_handler.h"

#include "base/defer.h"
#include "base/io/socket.h"
#include "base/text/utf8.h"
#include "model/job_state.h"
#include "worker/programs/execution.h"

namespace bulkhead {
namespace {

Task<> Exec(const RunningSandbox::Visit& visit, MessageStream& api, const Config& config) {
  auto spec = co_await api.Expect<JobSpec>();
  if (const auto refusal =
          co_await Failure(Invoke([&]() -> Task<> { co_return visit.Adapt(spec); })))
    co_return co_await api.Send(UnfinishedResult(Result::REJECTED, refusal->what()));
  Execution execution(spec, config);
  TaskSet hang_up;
  hang_up.Spawn([&]() -> Task<> {
    co_await Failure(api.Receive<JobSpec>());
    execution.Cancel();
  });
  Result result = co_await execution.Run(*visit.machine, RunPurpose::kVisit);
  result.mutable_timings()->set_total_ms(result.timings().run_ms() + result.timings().collect_ms());
  result.set_output_omitted(false);
  co_await api.Send(result, execution.omitted_output().value_or(PiecesOf({})));
}

bool IsAboutJob(const WorkerRequest& request) {
  return request.has_start_job() || request.has_await_job() || request.has_read_output() ||
         request.has_write_input();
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
    for (;;) requests_.Spawn(Discard(Failure(Take(co_await link.Accept()))));
  };
  co_await Race(link.Serve(*channel), accept());
}

Task<> RequestHandler::Take(std::unique_ptr<Stream> stream) {
  MessageStream caller(std::move(stream), 2 * kMaxRequestBytes);
  const auto request = co_await caller.Expect<WorkerRequest>();
  WorkerReply reply;
  Admission::Reserved buffer;
  std::optional<RunningSandbox::Visit> visit;
  try {
    if (request.exec())
      buffer = co_await admission_.AwaitBuffer(Tenant(request.tenant()), request.buffer_mib());
    if (IsAboutJob(request)) {
      reply = co_await jobs_.Serve(request);
    } else {
      visit = co_await ServeSandbox(request, reply);
    }
  } catch (const Error& error) {
    reply.mutable_error()->set_code(std::string(CodeName(error.code())));
    reply.mutable_error()->set_message(ToValidUtf8(error.what()));
  }
  co_await caller.Send(reply);
  if (visit)
    co_await (request.exec() ? Exec(*visit, caller, config_) : LeadToAgent(*visit, caller));
  caller.stream().CloseWrite();
}

Task<std::optional<RunningSandbox::Visit>> RequestHandler::ServeSandbox(
    const WorkerRequest& request, WorkerReply& reply) {
  using enum RunningSandbox::Access;
  const Defer note_claim([&] { admission_.NoteClaim(request.claim()); });
  const SandboxKey key{Tenant(request.tenant()), SandboxId(request.id())};
  if (request.has_inspect()) co_return co_await sandboxes_.Inspect(key.tenant, request.inspect());
  if (request.has_resume()) co_await sandboxes_.Resume(key, request);

  const std::shared_ptr<RunningSandbox> sandbox = sandboxes_.Find(key);
  std::optional<RunningSandbox::Visit> visit;
  switch (request.kind_case()) {
    case WorkerRequest::kResume:
      break;
    case WorkerRequest::kPause:
      co_await sandbox->Pause();
      break;
    case WorkerRequest::kRemove:
      co_await sandbox->Delete(request.discard_writes());
      break;
    case WorkerRequest::kSaveVolumes:
      co_await sandbox->SaveVolumes();
      RequireSavedWrites(sandbox->sandbox(), "");
      break;
    case WorkerRequest::kSnapshot:
      *reply.mutable_snapshot() = co_await sandbox->TakeSnapshot(request.snapshot());
      break;
    case WorkerRequest::kRollback:
      co_await sandbox->RollBack(request.rollback(), SizeOf(request.size()));
      break;
    case WorkerRequest::kUpdate:
      co_await sandbox->Update(request.update(), SizeOf(request.size()));
      break;
    case WorkerRequest::kExec:
      visit = co_await sandbox->Enter(kProgram);
      break;
    case WorkerRequest::kGuest:
      visit = co_await sandbox->Enter(request.only_looks() ? kLook : kOther);
      break;
    default:
      Fail(Code::kInvalidArgument, "this worker does not know the request");
  }
  *reply.mutable_sandbox() = sandbox->sandbox();
  co_return visit;
}

}  // namespace bulkhead
