#include "api/mcp/endpoint.h"

#include "api/access/gate.h"
#include "api/heartbeat.h"
#include "api/mcp/tool_calls.h"
#include "api/native/event_stream.h"
#include "api/native/routes.h"
#include "base/crypto.h"
#include "base/json/splice.h"
#include "base/text/text.h"
#include "model/egress/policy.h"

namespace bulkhead::mcp {
namespace {

constexpr const char* kSessionHeader = "Mcp-Session-Id";

// No web page but one on this machine has any business here.
void RefuseForeignOrigin(const Headers& headers) {
  const auto origin = headers.Get("Origin");
  if (!origin) return;
  const std::string_view place = Cut(*origin, ':').second;
  for (const std::string host : {"//localhost", "//127.0.0.1", "//[::1]"}) {
    if (place == host || place.starts_with(host + ':')) return;
  }
  Fail(Code::kPermissionDenied, "requests from the origin {} are not taken", Quote(*origin));
}

// Whoever configures a client sets its headers, and holds a key that could make any sandbox. The
// model sets only arguments.
Egress PolicyFor(const Headers& headers, const Tenant& tenant, const Config& config) {
  JobSpec as_job;
  if (const auto given = headers.Get(kEgressHeader)) {
    *as_job.mutable_egress() = FromJson<Egress>(*given);
  } else {
    as_job.mutable_egress()->set_policy(config.mcp().policy());
  }
  CheckEgress(as_job, tenant, config.gateway());
  return as_job.egress();
}

std::string DescribeNetwork(const Egress& policy) {
  if (!egress::GrantsAnything(policy)) return "Code has no network, so it cannot install packages.";
  std::vector<std::string> places;
  if (policy.public_internet()) places.emplace_back("the public internet");
  for (const EgressRule& rule : policy.allow()) places.push_back(rule.host() + rule.cidr());
  if (!policy.policy().empty())
    places.push_back(Format("what the policy {} allows", Quote(policy.policy())));
  return Format("Code can reach only {}. No tool changes that.", Join(places, ", "));
}

std::string MessageEvent(std::string json) {
  return Serialize(ServerEvent{"message", std::move(json)});
}

// What a batch is owed: answers that are ready, and those of calls that are under way.
struct Answers {
  Answers() = default;
  Answers(const Answers&) = delete;
  ~Answers() {
    for (const auto& running : calls) {
      if (closing_cancels) running->call.cancelled.Set();
    }
  }

  std::vector<std::string> ready;
  std::vector<std::shared_ptr<RunningCall>> calls;
  bool closing_cancels = true;
};

Task<> EmitResult(RunningCall& running, const HttpResponse::Emit& emit) {
  const ToolResult result = co_await running.result.Take();
  if (!running.call.cancelled.is_set())
    co_await emit(MessageEvent(Answer(running.request, result)));
  running.call.result_memory.Release();
}

HttpResponse AnswerStream(std::shared_ptr<Answers> answers) {
  const auto beat = [answers, steps = 0]() mutable {
    std::string events;
    ++steps;
    for (const auto& running : answers->calls) {
      if (!running->ended && !running->request.progress_token.empty())
        events += MessageEvent(Progress(running->request, steps));
    }
    return events.empty() ? std::string(kServerEventHeartbeat) : events;
  };
  const auto produce = [answers](const HttpResponse::Emit& emit) -> Task<> {
    for (const std::string& answer : answers->ready) co_await emit(MessageEvent(answer));
    std::vector<Task<>> results;
    results.reserve(answers->calls.size());
    for (const auto& running : answers->calls) results.push_back(EmitResult(*running, emit));
    co_await All(std::move(results));
  };
  HttpResponse response = EventStream(WithHeartbeat(2s, beat, produce));
  response.head.headers.Add("X-Accel-Buffering", "no");
  for (const std::string& answer : answers->ready) response.held += answer.size();
  response.backlog = 0;
  return response;
}

class McpEndpoint {
 public:
  explicit McpEndpoint(System& system) : system_(system) {}

  Task<HttpResponse> Serve(HttpRequest& http) {
    RefuseForeignOrigin(http.head.headers);
    Call call{system_, http, co_await Identify(system_, http, BearerKey(http))};
    co_return co_await ServeCall(RuleFor("POST /mcp"), call,
                                 [&](Call&) { return ServeCaller(http, call.caller); });
  }

 private:
  Task<HttpResponse> ServeCaller(HttpRequest& http, const Caller& caller) {
    const Headers& headers = http.head.headers;
    McpClient client{.caller = caller,
                     .session = std::string(headers.Get(kSessionHeader).value_or("")),
                     .policy = PolicyFor(headers, caller.tenant, system_.config),
                     .account = http.memory()};
    std::string body = co_await http.ReadBody(kLargestMessage, kCopiesOfMessage);
    const size_t size = body.size();
    RequestBatch batch = co_await OffloadIfLarge(
        size, [body = std::move(body)] { return RequestBatch::Parse(body); });
    // A call outlives this handler, so it counts its arguments itself.
    http.ReleaseBody();
    if (const auto refusal = batch.Check(headers.Get(kVersionHeader).value_or("")))
      co_return HttpResponse::Json(refusal->status, Answer(Request(), *refusal));
    co_return batch.is_batch ? AnswerBatch(std::move(batch.requests), client, headers)
                             : AnswerOne(std::move(batch.requests[0]), client, headers);
  }

  HttpResponse AnswerOne(Request request, const McpClient& client, const Headers& headers) {
    if (const auto refusal = request.Check(headers))
      return HttpResponse::Json(refusal->status, Answer(request, *refusal));
    if (request.id.empty()) {
      calls_.Cancel(client, request.cancelled_id);
      return {.head = {.status = 202}};
    }
    if (request.method == "tools/call") {
      const auto answers = std::make_shared<Answers>();
      answers->closing_cancels = ClosingCancels(request, client);
      answers->calls.push_back(calls_.Begin(client, std::move(request)));
      return AnswerStream(answers);
    }
    HttpResponse response =
        HttpResponse::Json(200, Answer(request, DescribeNetwork(client.policy)));
    // Nothing is kept under it. It only tells one client's request ids from another's.
    if (request.method == "initialize") response.head.headers.Add(kSessionHeader, RandomHex(16));
    return response;
  }

  HttpResponse AnswerBatch(std::vector<Request> batch, const McpClient& client,
                           const Headers& headers) {
    const auto answers = std::make_shared<Answers>();
    answers->closing_cancels = ClosingCancels(batch[0], client);
    const bool asks = std::ranges::any_of(batch, [](const auto& each) { return !each.id.empty(); });
    for (Request& request : batch) {
      if (const auto refusal = request.Check(headers)) {
        answers->ready.push_back(Answer(request, *refusal));
      } else if (request.id.empty()) {
        calls_.Cancel(client, request.cancelled_id);
      } else if (request.method != "tools/call") {
        answers->ready.push_back(Answer(request, DescribeNetwork(client.policy)));
      } else if (calls_.HasRoom(client.caller.tenant)) {
        answers->calls.push_back(calls_.Begin(client, std::move(request)));
      } else {
        answers->ready.push_back(
            Answer(request, Refusal{429, kInternalError, "too many tool calls are under way"}));
      }
    }
    if (asks) return AnswerStream(answers);
    if (answers->ready.empty()) return {.head = {.status = 202}};
    return HttpResponse::Json(400, SpliceJsonArray(answers->ready));
  }

  // The revisions with a handshake cancel by a notification instead, which takes a session.
  static bool ClosingCancels(const Request& request, const McpClient& client) {
    return !request.version.empty() || client.session.empty();
  }

  System& system_;
  ToolCalls calls_{system_};
};

}  // namespace

void AddMcpRoute(Router& router, System& system) {
  router.Add("POST", "/mcp", [endpoint = std::make_shared<McpEndpoint>(system)](HttpRequest& http) {
    return endpoint->Serve(http);
  });
}

}  // namespace bulkhead::mcp
