#include "api/mcp/endpoint.h"

#include <list>

#include "api/heartbeat.h"
#include "api/mcp/tools.h"
#include "api/native/event_stream.h"
#include "api/native/routes.h"
#include "base/async/task_set.h"
#include "base/crypto.h"
#include "base/egress/policy.h"
#include "base/text.h"

namespace bulkhead::mcp {
namespace {

constexpr ptrdiff_t kMostCallsPerTenant = 256;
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

class McpEndpoint {
 public:
  explicit McpEndpoint(System& system) : system_(system) {}

  Task<HttpResponse> Serve(HttpRequest& http) {
    const Headers& headers = http.head.headers;
    RefuseForeignOrigin(headers);
    const Tenant tenant = (co_await system_.Authenticate(BearerKey(http))).tenant;
    http.ChargeTo(tenant.str());
    const Egress policy = PolicyFor(headers, tenant, system_.config);
    std::string body = co_await http.ReadBody(kLargestMessage);
    const size_t size = body.size();
    Request request =
        co_await OffloadIfLarge(size, [body = std::move(body)] { return Request::Parse(body); });
    const std::string session(headers.Get(kSessionHeader).value_or(""));

    if (const auto refusal = request.Check(headers))
      co_return HttpResponse::Json(refusal->status, Answer(request, *refusal));
    if (request.id.empty()) {
      Cancel(tenant, session, request.cancelled_id);
      co_return HttpResponse{.head = {.status = 202}};
    }
    if (request.method == "tools/call")
      co_return Stream(Begin(std::move(request), session, tenant, policy));
    HttpResponse response = HttpResponse::Json(200, Answer(request, DescribeNetwork(policy)));
    // Nothing is kept under it. It only tells one client's request ids from another's.
    if (request.method == "initialize") response.head.headers.Add(kSessionHeader, RandomHex(16));
    co_return response;
  }

 private:
  struct Work {
    Request request;
    std::string session;
    ToolCall call;
    Promise<ToolResult> result;
  };

  // Apart from the reply, so that a client that leaves cannot leave a sandbox half made.
  std::shared_ptr<Work> Begin(Request request, const std::string& session, const Tenant& tenant,
                              const Egress& policy) {
    if (std::ranges::count(under_way_, tenant, [](const auto& each) {
          return each->call.tenant;
        }) >= kMostCallsPerTenant) {
      Fail(Code::kExhausted, "{} tool calls are under way already", kMostCallsPerTenant);
    }
    std::shared_ptr<Work> work(new Work{std::move(request), session, {system_, tenant, policy}});
    under_way_.push_back(work);
    tasks_.Spawn([this, work]() -> Task<> {
      ToolResult result = co_await CallTool(work->request, work->call);
      calls_.Add({{"tool", work->request.tool}, {"result", result.is_error ? "error" : "ok"}});
      work->result.Resolve(std::move(result));
      under_way_.remove(work);
    });
    return work;
  }

  // Closing the stream cancels the call, since there is no other way to get its result.
  static HttpResponse Stream(std::shared_ptr<Work> work) {
    const std::shared_ptr<void> cancel_at_end(nullptr,
                                              [work](void*) { work->call.cancelled.Set(); });
    const auto beat = [work, steps = 0]() mutable {
      if (work->request.progress_token.empty()) return std::string(kServerEventHeartbeat);
      return Serialize(ServerEvent{"message", Progress(work->request, ++steps)});
    };
    const auto produce = [work, cancel_at_end](const HttpResponse::Emit& emit) -> Task<> {
      const ToolResult result = co_await work->result.Take();
      if (!work->call.cancelled.is_set())
        co_await emit(Serialize(ServerEvent{"message", Answer(work->request, result)}));
    };
    HttpResponse response = EventStream(WithHeartbeat(2s, beat, produce));
    response.head.headers.Add("X-Accel-Buffering", "no");
    return response;
  }

  void Cancel(const Tenant& tenant, const std::string& session, const std::string& id) const {
    if (session.empty()) return;
    for (const auto& work : under_way_) {
      if (work->call.tenant == tenant && work->session == session && work->request.id == id)
        work->call.cancelled.Set();
    }
  }

  System& system_;
  Counter calls_{"bulkhead_mcp_tool_calls_total", "Calls of MCP tools."};
  std::list<std::shared_ptr<Work>> under_way_;
  TaskSet tasks_;
};

}  // namespace

void AddMcpRoute(Router& router, System& system) {
  router.Add("POST", "/mcp", [endpoint = std::make_shared<McpEndpoint>(system)](HttpRequest& http) {
    return endpoint->Serve(http);
  });
}

}  // namespace bulkhead::mcp
