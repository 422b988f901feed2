// MCP over standard input and output. Each message is relayed to the api's /mcp, which is the one
// server; what is ours is the egress policy, and the turning of a cancellation into a hang-up.
#include <unistd.h>

#include <map>

#include "api/mcp/protocol.h"
#include "base/async/combinators.h"
#include "base/async/sync.h"
#include "base/async/task_set.h"
#include "base/json/splice.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/egress_options.h"
#include "cli/stack/data_folder.h"
#include "cli/stack/private_stack.h"
#include "cli/terminal/standard_input.h"
#include "cli/terminal/terminal.h"
#include "model/config.h"

namespace bulkhead {
namespace {

constexpr size_t kMostRelayed = 256;
constexpr size_t kLongestMcpLine = 4 * mcp::kLargestMessage;  // Below that, the api refuses it.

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
      mcp::RequestBatch batch = mcp::RequestBatch::Parse(*line);
      if (const auto refusal = batch.Check(version_)) {
        Print(mcp::Answer(mcp::Request(), *refusal) + '\n');
        continue;
      }
      if (!batch.is_batch) batch.texts = {std::move(*line)};
      co_await requests_.Join(kMostRelayed);
      Begin(std::move(batch));
    }
    co_await requests_.Join();
  }

 private:
  using Responses = std::vector<std::string>;

  // The messages of a batch go one by one, so that each can be cancelled.
  void Begin(mcp::RequestBatch batch) {
    const auto responses = std::make_shared<Responses>();
    std::vector<Task<>> relays;
    for (size_t i = 0; i < batch.requests.size(); ++i) {
      mcp::Request& request = batch.requests[i];
      if (request.flaw) {
        responses->push_back(mcp::Answer(request, *request.flaw));
      } else if (!request.id.empty()) {
        if (request.method == "initialize") version_ = mcp::AgreedVersion(request);
        const auto cancelled = cancellations_[request.id] = std::make_shared<Event>();
        relays.push_back(
            Relay(std::move(batch.texts[i]), std::move(request), cancelled, responses));
      } else if (cancellations_.contains(request.cancelled_id)) {
        cancellations_[request.cancelled_id]->Set();
      }
    }
    requests_.Spawn(Respond(std::move(relays), responses, batch.is_batch));
  }

  static Task<> Respond(std::vector<Task<>> relays, std::shared_ptr<Responses> responses,
                        bool is_batch) {
    co_await All(std::move(relays));
    if (responses->empty()) co_return;
    Print((is_batch ? SpliceJsonArray(*responses) : responses->front()) + '\n');
  }

  Task<> Relay(std::string text, mcp::Request request, std::shared_ptr<Event> cancelled,
               std::shared_ptr<Responses> responses) {
    std::optional<std::string> response;
    const auto error =
        co_await Failure(Race(cancelled->Wait(), StoreResult(Forward(text, request), response)));
    if (error)
      response = mcp::Answer(request, mcp::Refusal{500, mcp::kInternalError, error->what()});
    if (response) responses->push_back(std::move(*response));
    cancellations_.erase(request.id);
  }

  // Returns the response, and prints the notifications that come before it.
  Task<std::string> Forward(const std::string& text, const mcp::Request& request) {
    const auto [reply, whole] = co_await Post(text, request.MirrorHeaders());
    if (!whole.empty()) co_return std::string(Trim(whole));
    ServerEventDecoder decoder;
    std::optional<std::string> response;
    for (std::string bytes; !(bytes = co_await reply->reader.ReadBody()).empty();) {
      decoder.Feed(bytes);
      while (std::optional<ServerEvent> event = decoder.Next()) {
        if (mcp::RequestBatch::Parse(event->data).requests[0].method.empty()) {
          response = std::move(event->data);
        } else {
          Print(event->data + '\n');
        }
      }
    }
    if (!response) Fail(Code::kUnavailable, "the server ended the call without an answer");
    co_return std::move(*response);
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
  std::string version_;  // Once it is agreed.
  std::map<std::string, std::shared_ptr<Event>> cancellations_;
  TaskSet requests_;
};

// The first that no other such command is using, which is held while the descriptor is open.
std::pair<Path, Fd> TakeKeptFolder() {
  const Path data = LoadConfig({}).storage().data_dir();
  MakePrivateFolder(data);
  MakeFolder(data / "mcp");
  for (int number = 1;; ++number) {
    if (std::optional<Fd> lock = TryLock(data / Format("mcp/{}.lock", number)))
      return {data / Format("mcp/{}", number), std::move(*lock)};
  }
}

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
  const auto [folder, lock] = TakeKeptFolder();
  Complain(
      Format("no stack is running, so this starts one, with its sandboxes in {}", folder.native()));
  co_return co_await WithPrivateStack({.gateways = true}, signals, serve, folder);
}

}  // namespace

void AddMcpCommand(Subcommand root) {
  Subcommand mcp = root.Add("mcp", "Serve the Model Context Protocol on standard input and output");
  mcp.Runs(McpCommand).AddTo(mcp);
  mcp.Note(
      "Give this command to an MCP client. Its code has no network unless an option gives it one.");
}

}  // namespace bulkhead
