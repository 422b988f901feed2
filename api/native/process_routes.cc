#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "api/client/workspace.h"
#include "api/native/event_stream.h"
#include "api/native/routes.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

int SignalNumber(std::string_view given) {
  if (const auto number = ParseNumber<int>(given); number && *number > 0 && *number <= SIGRTMAX)
    return *number;
  const std::string name = ToUpper(given);
  for (int number = 1; number <= SIGSYS; ++number) {
    if (name == sigabbrev_np(number) || name == Format("SIG{}", sigabbrev_np(number)))
      return number;
  }
  Fail(Code::kInvalidArgument, "unknown signal {}; use a name such as TERM, or a number",
       Quote(given));
}

guest::Request AboutProcess(const Call& call) {
  guest::Request request;
  request.mutable_process()->set_id(ToValidUtf8(call.http.captures.at("process")));
  return request;
}

Task<HttpResponse> ReplyWithProcess(Call& call, guest::Request request) {
  AgentCall agent = co_await call.AskAgent(request);
  co_return co_await Reply(200, (co_await agent.Finish()).process());
}

Task<HttpResponse> StartProcess(Call& call) {
  const auto spec = co_await call.Body<ProcessSpec>();
  co_return co_await ReplyWithProcess(call, SpawnRequest(spec, call.system.config));
}

Task<HttpResponse> ListProcesses(Call& call) {
  guest::Request request;
  request.set_list_processes(true);
  AgentCall agent = co_await call.AskAgent(request);
  AnswerMemory memory(call.http.memory());
  co_return co_await Reply(200, co_await CollectProcesses(std::move(agent), memory));
}

Task<HttpResponse> GetProcess(Call& call) { return ReplyWithProcess(call, AboutProcess(call)); }

Task<HttpResponse> SignalProcess(Call& call) {
  const auto wanted = co_await call.Body<SignalRequest>();
  guest::Request request = AboutProcess(call);
  request.mutable_process()->mutable_send()->set_signal(SignalNumber(wanted.signal()));
  request.mutable_process()->mutable_send()->set_tree(wanted.tree());
  co_return co_await ReplyWithProcess(call, request);
}

Task<HttpResponse> KillProcessTree(Call& call) {
  guest::Request request = AboutProcess(call);
  request.mutable_process()->mutable_send()->set_signal(SIGKILL);
  request.mutable_process()->mutable_send()->set_tree(true);
  return ReplyWithProcess(call, request);
}

Task<HttpResponse> ResizeTerminal(Call& call) {
  guest::Request request = AboutProcess(call);
  *request.mutable_process()->mutable_resize() = co_await call.Body<TerminalSize>();
  co_return co_await ReplyWithProcess(call, request);
}

Task<HttpResponse> FeedProcess(Call& call) {
  guest::Request request = AboutProcess(call);
  auto& feed = *request.mutable_process()->mutable_feed();
  feed.set_close(call.Flag("close", false));
  if (call.Text("offset")) feed.set_offset(call.Number("offset", 0));
  AgentCall agent = co_await call.AskAgent(request);
  co_return co_await Reply(
      200, co_await SendInput(std::move(agent), [&] { return call.http.ReadSome(10min); }));
}

// Turns the agent's pieces of output into events that split no character.
class OutputEvents {
 public:
  explicit OutputEvents(OutputPosition from) : position_(from) {}

  std::string Add(bool is_out, uint64_t offset, std::string_view bytes, bool last = false) {
    uint64_t& position = is_out ? position_.out : position_.err;
    std::string& held = is_out ? held_out_ : held_err_;
    std::string events;
    if (!last && offset != position + held.size()) {
      events = Serialize(ServerEvent{
          "gap",
          nlohmann::ordered_json{{"stream", is_out ? "stdout" : "stderr"}, {"offset", offset}}
              .dump()});
      position = offset;
      held.clear();
    }
    held += bytes;
    const std::string piece(last ? held : WholeCharacters(held));
    if (piece.empty()) return events;
    held.erase(0, piece.size());
    position += piece.size();
    return events + Serialize(ToEvent(
                        {is_out ? OutputEvent::kStdout : OutputEvent::kStderr, piece, position_}));
  }

  std::string Flush() { return Add(true, 0, {}, /*last=*/true) + Add(false, 0, {}, /*last=*/true); }

 private:
  OutputPosition position_;
  std::string held_out_;
  std::string held_err_;
};

Task<HttpResponse> FollowProcess(Call& call) {
  const auto last_event = call.http.head.headers.Get("Last-Event-ID");
  const OutputPosition from = last_event ? OutputPosition::Parse(*last_event)
                                         : OutputPosition{0, call.Number("stdoutOffset", 0),
                                                          call.Number("stderrOffset", 0)};
  co_await GetProcess(call);  // So that an unknown one is a 404, not a stream that breaks off.
  guest::Request request = AboutProcess(call);
  auto& follow = *request.mutable_process()->mutable_follow();
  follow.set_stdout_offset(from.out);
  follow.set_stderr_offset(from.err);
  follow.set_until_exit(call.Flag("follow", true));
  const auto agent = std::make_shared<AgentCall>(co_await call.AskAgent(request));
  const auto events = std::make_shared<OutputEvents>(from);
  co_return AgentEventStream(agent, [events](const guest::Event& event) {
    if (event.has_stdout()) return events->Add(true, event.offset(), event.stdout());
    if (event.has_stderr()) return events->Add(false, event.offset(), event.stderr());
    if (event.process().running()) return std::string();
    return events->Flush() + Serialize(ServerEvent{"exit", ToJson(event.process())});
  });
}

}  // namespace

void AddProcessRoutes(NativeRoutes& routes) {
  const std::string one = "/v1/sandboxes/{id}/processes/{process}";
  routes.Add("POST", "/v1/sandboxes/{id}/processes", StartProcess);
  routes.Add("GET", "/v1/sandboxes/{id}/processes", ListProcesses);
  routes.Add("GET", one, GetProcess);
  routes.Add("DELETE", one, KillProcessTree);
  routes.Add("GET", one + "/output", FollowProcess);
  routes.Add("POST", one + "/stdin", FeedProcess);
  routes.Add("POST", one + "/signal", SignalProcess);
  routes.Add("POST", one + "/resize", ResizeTerminal);
}

}  // namespace bulkhead
