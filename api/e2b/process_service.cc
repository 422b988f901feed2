#include <cstring>

#include "api/client/workspace.h"
#include "api/e2b/rpc.h"
#include "schemas/e2b_envd.pb.h"

namespace bulkhead::e2b {
namespace {

TerminalSize SizeOf(const envd::Pty& pty) {
  TerminalSize size;
  size.set_columns(pty.size().cols());
  size.set_rows(pty.size().rows());
  return size;
}

// In the words of Go, which programs written for E2B may match.
envd::ProcessNews::End EndOf(const ProcessInfo& process) {
  const bool exited = process.signal() == 0;
  const char* const signal = sigdescr_np(process.signal());
  envd::ProcessNews::End end;
  end.set_exited(exited);
  end.set_exit_code(exited ? process.exit_code() : -1);
  end.set_status(exited ? Format("exit status {}", process.exit_code())
                        : "signal: " + ToLower(signal ? signal : "unknown"));
  if (end.exit_code() != 0) end.set_error(end.status());
  return end;
}

std::string NewsFrame(const guest::Event& event, bool on_terminal) {
  envd::ProcessNews news;
  envd::ProcessNews::Event& told = *news.mutable_event();
  if (event.has_stderr()) {
    told.mutable_data()->set_stderr(event.stderr());
  } else if (event.has_stdout() && on_terminal) {
    told.mutable_data()->set_pty(event.stdout());
  } else if (event.has_stdout()) {
    told.mutable_data()->set_stdout(event.stdout());
  } else if (event.process().timed_out()) {
    Fail(Code::kTimedOut, "the process was killed at its timeout");
  } else {
    *told.mutable_end() = EndOf(event.process());
  }
  return Frame(news);
}

guest::ProcessRequest::Follow ToTheEnd() {
  guest::ProcessRequest::Follow follow;
  follow.set_announce(true);
  follow.set_until_exit(true);
  follow.set_until_closed(true);
  return follow;
}

Task<HttpResponse> FollowProcess(const Rpc& rpc, AgentCall agent) {
  const std::optional<guest::Event> first = co_await agent.NextWithTimeout();
  if (!first || !first->has_process()) Fail(Code::kConflict, "the sandbox's agent is broken");
  envd::ProcessNews started;
  started.mutable_event()->mutable_start()->set_pid(first->process().pid());
  envd::ProcessNews keepalive;
  keepalive.mutable_event()->mutable_keepalive();
  const auto translate = [on_terminal = first->process().on_terminal()](const guest::Event& event) {
    return NewsFrame(event, on_terminal);
  };
  co_return StreamResponse(rpc, {std::move(agent), Frame(started), Frame(keepalive), translate});
}

Task<HttpResponse> StartProcess(const Rpc& rpc) {
  const auto start = co_await rpc.Read<envd::Start>();
  ProcessSpec spec;
  spec.add_command(start.process().cmd());
  spec.mutable_command()->MergeFrom(start.process().args());
  *spec.mutable_env() = start.process().envs();
  spec.set_cwd(GuestPath(start.process().cwd()));
  spec.set_user(rpc.User());
  spec.set_tag(start.tag());
  spec.set_timeout_ms(rpc.TimeoutMs());
  spec.set_close_stdin(start.has_stdin() && !start.stdin());
  if (start.has_pty()) *spec.mutable_pty() = SizeOf(start.pty());
  guest::Request request = SpawnRequest(spec, rpc.system.config);
  *request.mutable_spawn()->mutable_follow() = ToTheEnd();
  try {
    co_return co_await FollowProcess(rpc, co_await rpc.Ask(std::move(request)));
  } catch (const Error& error) {
    // What is missing is the folder or the program, and not a process.
    throw Error(error.code() == Code::kNotFound ? Code::kInvalidArgument : error.code(),
                error.what());
  }
}

guest::Request About(const envd::Selector& selector) {
  guest::Request request;
  request.mutable_process()->set_pid(static_cast<int32_t>(selector.pid()));
  request.mutable_process()->set_tag(selector.tag());
  return request;
}

Task<HttpResponse> ConnectToProcess(const Rpc& rpc) {
  guest::Request request = About((co_await rpc.Read<envd::ProcessCall>()).process());
  (*request.mutable_process()->mutable_follow() = ToTheEnd()).set_from_now(true);
  co_return co_await FollowProcess(rpc, co_await rpc.Ask(std::move(request)));
}

Task<HttpResponse> ListProcesses(const Rpc& rpc) {
  co_await rpc.Read<envd::Nothing>();
  guest::Request request;
  request.set_list_processes(true);
  AnswerMemory memory(rpc.http.memory());
  const ProcessList all = co_await CollectProcesses(co_await rpc.Ask(request), memory);
  envd::Running running;
  for (const ProcessInfo& process : all.processes()) {
    if (!process.running() || process.command().empty()) continue;
    envd::Running::Process& listed = *running.add_processes();
    listed.set_pid(process.pid());
    if (!process.tag().empty()) listed.set_tag(process.tag());
    envd::Program& program = *listed.mutable_config();
    program.set_cmd(process.command(0));
    program.mutable_args()->Add(process.command().begin() + 1, process.command().end());
    *program.mutable_envs() = process.env();
    program.set_cwd(process.cwd());
  }
  co_return co_await Reply(200, std::move(running));
}

// To E2B a process that has ended is not there.
Task<> ActOnRunning(const Rpc& rpc, guest::Request request) {
  AgentCall agent = co_await rpc.Ask(std::move(request));
  const ProcessInfo process = (co_await agent.Finish()).process();
  if (!process.running()) Fail(Code::kNotFound, "process {} has ended", process.pid());
}

Task<> Feed(const Rpc& rpc, const envd::Selector& selector, const envd::Keys& keys, bool close) {
  guest::Request request = About(selector);
  request.mutable_process()->mutable_feed()->set_close(close);
  std::string bytes = keys.stdin() + keys.pty();
  const auto all_at_once = [&]() -> Task<std::string> { co_return std::exchange(bytes, {}); };
  const auto error = co_await Failure(SendInput(co_await rpc.Ask(request), all_at_once));
  if (!error) co_return;
  if (error->code() == Code::kConflict) co_await ActOnRunning(rpc, About(selector));
  throw Error(*error);
}

template <bool kClose>
Task<HttpResponse> FeedOnce(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::ProcessCall>();
  co_await Feed(rpc, call.process(), call.input(), kClose);
  co_return co_await Reply(200, envd::Nothing());
}

Task<std::optional<envd::InputFrame>> ReadInputFrame(HttpRequest& request, FrameDecoder& frames) {
  for (;;) {
    if (const auto json = frames.Next())
      co_return FromJson<envd::InputFrame>(*json, UnknownFields::kKeep);
    const std::string bytes = co_await request.ReadSome(1h, frames.held());
    if (bytes.empty() && frames.held() > 0) Fail(Code::kInvalidArgument, "a frame was cut short");
    if (bytes.empty()) co_return std::nullopt;
    frames.Feed(bytes);
  }
}

// A feed has the process's input to itself, so each frame gets one, and other writers their turns.
Task<HttpResponse> FeedAsItComes(const Rpc& rpc) {
  FrameDecoder frames;
  const auto first = co_await ReadInputFrame(rpc.http, frames);
  if (!first || !first->has_start())
    Fail(Code::kInvalidArgument, "the first frame must be `start`");
  const envd::Selector& selector = first->start().process();
  co_await ActOnRunning(rpc, About(selector));
  while (const auto frame = co_await ReadInputFrame(rpc.http, frames)) {
    if (frame->has_data()) co_await Feed(rpc, selector, frame->data().input(), /*close=*/false);
  }
  co_return StreamResponse(envd::Nothing());
}

Task<HttpResponse> SignalProcess(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::ProcessCall>();
  if (call.signal() != envd::ProcessCall::SIGNAL_SIGKILL &&
      call.signal() != envd::ProcessCall::SIGNAL_SIGTERM) {
    Fail(Code::kInvalidArgument, "the signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
  }
  guest::Request request = About(call.process());
  request.mutable_process()->mutable_send()->set_signal(call.signal());
  co_await ActOnRunning(rpc, std::move(request));
  co_return co_await Reply(200, envd::Nothing());
}

Task<HttpResponse> ResizeTerminal(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::ProcessCall>();
  guest::Request request = About(call.process());
  if (call.has_pty()) *request.mutable_process()->mutable_resize() = SizeOf(call.pty());
  co_await ActOnRunning(rpc, std::move(request));
  co_return co_await Reply(200, envd::Nothing());
}

}  // namespace

void AddProcessService(Routes& routes) {
  const std::string service = "/process.Process/";
  AddRpc(routes, service + "Start", StartProcess);
  AddRpc(routes, service + "Connect", ConnectToProcess);
  AddRpc(routes, service + "List", ListProcesses);
  AddRpc(routes, service + "SendInput", FeedOnce</*kClose=*/false>);
  AddRpc(routes, service + "CloseStdin", FeedOnce</*kClose=*/true>);
  AddRpc(routes, service + "StreamInput", FeedAsItComes);
  AddRpc(routes, service + "SendSignal", SignalProcess);
  AddRpc(routes, service + "Update", ResizeTerminal);
}

}  // namespace bulkhead::e2b
