// MCP over standard input and output. Each message is relayed to the api's /mcp, which is the one
// server; what is ours is the egress policy, and the turning of a cancellation into a hang-up.
#include <unistd.h>

#include <map>

#include "api/mcp/protocol.h"
#include "base/async/combinators.h"
#include "base/async/sync.h"
#include "base/async/task_set.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/egress_options.h"
#include "cli/private_stack.h"
#include "cli/standard_input.h"
#include "cli/terminal.h"

namespace bulkhead {
namespace {

constexpr size_t kMostRelayed = 256;
constexpr size_t kLongestMcpLine = 4 * mcp::kLargestMessage;  // Below that, the api refuses it.
constexpr int kJsonRpcInternalError = -32603;

class McpRelay {
 public:
  McpRelay(const ApiAccess& access, const JobSpec& policy) : api_(access) {
    if (policy.has_egress()) egress_ = ToJson(policy.egress());
  }

  // So that a bad key or policy is told to the person who starts this, and not to the model.
  Task<> Try() { co_await Post(R"({"jsonrpc":"2.0","id":0,"method":"ping"})", {}); }

  // Until standard input ends, and what was asked has been answered.
  Task<> Run() {
    FdStream input(StandardInputAsPipe());
    BufferedReader lines(input);
    while (std::optional<std::string> line = co_await lines.ReadLine(kLongestMcpLine)) {
      if (Trim(*line).empty()) continue;
      mcp::Request request = mcp::Request::Parse(*line);
      if (request.flaw) {
        Print(mcp::Answer(request, *request.flaw) + '\n');
      } else if (!request.id.empty()) {
        co_await requests_.Join(kMostRelayed);
        const auto cancelled = cancellations_[request.id] = std::make_shared<Event>();
        requests_.Spawn(Answer(std::move(*line), std::move(request), cancelled));
      } else if (cancellations_.contains(request.cancelled_id)) {
        cancellations_[request.cancelled_id]->Set();
      }
    }
    co_await requests_.Join();
  }

 private:
  Task<> Answer(std::string line, mcp::Request request, std::shared_ptr<Event> cancelled) {
    if (const auto error = co_await Failure(Race(cancelled->Wait(), Forward(line, request))))
      Print(mcp::Answer(request, mcp::Refusal{500, kJsonRpcInternalError, error->what()}) + '\n');
    cancellations_.erase(request.id);
  }

  Task<> Forward(const std::string& line, const mcp::Request& request) {
    const auto [reply, whole] = co_await Post(line, request.MirrorHeaders());
    if (!whole.empty()) co_return Print(Format("{}\n", Trim(whole)));
    ServerEventDecoder decoder;
    for (std::string bytes; !(bytes = co_await reply->reader.ReadBody()).empty();) {
      decoder.Feed(bytes);
      while (const std::optional<ServerEvent> event = decoder.Next()) Print(event->data + '\n');
    }
  }

  // The reply, and its body unless that is a stream.
  Task<std::pair<std::unique_ptr<HttpClient::Exchange>, std::string>> Post(std::string message,
                                                                           Headers headers) {
    headers.Add("Accept", "application/json, text/event-stream");
    if (egress_) headers.Add(mcp::kEgressHeader, *egress_);
    auto reply = co_await api_.Post("/mcp", std::move(message), std::move(headers));
    if (reply->head.headers.Get("Content-Type") == "text/event-stream")
      co_return std::pair{std::move(reply), std::string()};
    std::string body = co_await reply->reader.ReadWholeBody(mcp::kLargestMessage);
    if (body.find(R"("jsonrpc":"2.0")") == body.npos) FailAsReplied(reply->head.status, body);
    co_return std::pair{std::move(reply), std::move(body)};
  }

  ApiClient api_;
  std::optional<std::string> egress_;
  std::map<std::string, std::shared_ptr<Event>> cancellations_;
  TaskSet requests_;
};

Task<int> McpCommand(const EgressOptions& options) {
  JobSpec policy;
  co_await options.ApplyTo(policy);
  if (isatty(STDIN_FILENO))
    Remark("this is for an MCP client to start, and reads JSON-RPC; end with Ctrl-D");
  StopSignals signals;
  const auto serve = [&](const ApiAccess& access) -> Task<int> {
    McpRelay relay(access, policy);
    co_await WaitFor("the server", relay.Try());
    co_await Race(relay.Run(), signals.Next());
    co_return 0;
  };
  if (const auto access = FindApi()) co_return co_await serve(*access);
  Complain("no stack is running, so these sandboxes last only as long as this command");
  co_return co_await WithPrivateStack(/*gateways=*/true, signals, serve);
}

}  // namespace

void AddMcpCommand(Subcommand root) {
  Subcommand mcp = root.Add("mcp", "Serve the Model Context Protocol on standard input and output");
  mcp.Runs(McpCommand).AddTo(mcp);
  mcp.Note(
      "Give this command to an MCP client. Its code has no network unless an option gives it one.");
}

}  // namespace bulkhead
