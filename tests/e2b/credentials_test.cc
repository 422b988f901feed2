// Every route of every protocol, against every credential that must not open it. The routes come
// from the api's own router, so a new one is tested whether or not its author thought of this.
#include <nlohmann/json.hpp>

#include "api/access/rules.h"
#include "api/api.h"
#include "api/client/system.h"
#include "base/bytes.h"
#include "model/config.h"
#include "schemas/e2b_control.pb.h"
#include "tests/e2b/e2b_test.h"

namespace bulkhead {
namespace {

// These tell nothing of any tenant.
const std::set<std::string> kOpenToAll = {"/healthz",         "/readyz",  "/metrics",
                                          "/v1/openapi.json", "/console", "/console/{path...}",
                                          "/console/session"};

// What a route needs besides "{}", so that it is not refused merely for its form.
const std::map<std::string, std::string> kBodies = {
    {"POST /v1/sandboxes/{id}/exec", R"({"command": ["true"]})"},
    {"POST /v1/sandboxes/{id}/processes", R"({"command": ["true"]})"},
    {"POST /v1/sandboxes/{id}/processes/{process}/signal", R"({"signal": "KILL"})"},
    {"POST /v1/sandboxes/{id}/files/move", R"({"from": "a", "to": "b"})"},
    {"POST /v1/sandboxes/{id}/rollback", R"({"snapshotId": "{snapshot}"})"},
    {"POST /v1/volumes/{name}/files/move", R"({"from": "a", "to": "b"})"},
    {"POST /v1/volumes/{name}/restore", R"({"version": 1})"},
    {"POST /sandboxes/{id}/timeout", R"({"timeout": 1})"},
    {"POST /v2/templates/{template}/builds/{build}", R"({"fromTemplate": "base"})"},
    {"POST /secrets/{secret}", R"({"value": "v"})"},
};

struct Probe {
  std::string method;
  std::string pattern;
  std::string port = "49983";
};

struct Credential {
  std::string name;
  std::string key;    // Sent wherever an API key may go,
  std::string token;  // and this wherever a sandbox's token may.
};

class Credentials {
 public:
  Credentials(RunningStack& stack, std::string tenant) : stack_(stack), tenant_(std::move(tenant)) {
    const std::string key = NewKey(tenant_).key();
    victim_ = NewSandbox(key);
    const std::string sandbox = "/v1/sandboxes/" + victim_.sandbox_id();
    native_ = Make<Sandbox>("GET", sandbox, "", key);
    Make<SecretInfo>("PUT", "/v1/secrets/victims-secret",
                     R"({"value": "v", "hosts": ["api.test"], "header": "A: {}"})", key);
    things_ = {
        {"{id}", victim_.sandbox_id()},
        {"{job}", stack_.Submit(Bash("true"), key).id()},
        {"{key}", NewKey(tenant_).id()},
        {"{name}", "victims-secret"},
        {"{secret}", "victims-secret"},
        {"{snapshot}", Make<Snapshot>("POST", sandbox + "/snapshots", "", key).id()},
    };
    things_["{volume}"] =
        Make<Volume>("POST", "/v1/volumes", R"({"name": "victims-volume"})", key).name();
    things_["{template}"] = "victims-template";
    const auto build = Make<google::protobuf::Struct>("POST", "/v3/templates",
                                                      R"({"name": "victims-template"})", key);
    things_["{build}"] = build.fields().at("buildID").string_value();
    owner_ = {"the owner's", key, victim_.envd_access_token()};
  }

  std::vector<Credential> Wrong() {
    const ApiKey revoked = NewKey(tenant_);
    stack_.Http("DELETE", "/v1/keys/" + revoked.id());
    const WallTime end = WallNow() + 5s;
    ApiKey brief;
    brief.set_tenant(tenant_);
    *brief.mutable_expires_at() = ToTimestamp(end);
    brief = Make<ApiKey>("POST", "/v1/keys", ToJson(brief), stack_.variable("BULKHEAD_API_KEY"));
    const std::string its_token =
        Make<Sandbox>("GET", "/v1/sandboxes/" + victim_.sandbox_id(), "", brief.key())
            .agent_token();
    Await(Sleep(end - WallNow()));
    return {{"none"},
            {"expired, and its token", brief.key(), its_token},
            {"made up", owner_.key + "0", tenant_ + '.' + std::string(40, '0')},
            {"revoked, and a sibling's", revoked.key(), NewSandbox(owner_.key).envd_access_token()},
            {"of the wrong kind", victim_.envd_access_token(), owner_.key}};
  }

  Credential WithRole(const std::string& tenant, const std::string& role) {
    const std::string body = Format(R"({{"tenant": "{}", "role": "{}"}})", tenant, role);
    return {role,
            Make<ApiKey>("POST", "/v1/keys", body, stack_.variable("BULKHEAD_API_KEY")).key()};
  }

  Credential Rival() {
    const std::string key = NewKey("rival").key();
    return {"another tenant's", key, NewSandbox(key).envd_access_token()};
  }

  HttpClient::Reply Send(const Probe& probe, const Credential& credential) {
    std::string path = ReplaceAll(probe.pattern, "/jobs/{id}", "/jobs/{job}");
    path = ReplaceAll(path, "/builds/{id}", "/builds/{build}");
    path = ReplaceAll(path, "/volumes/{name}", "/volumes/{volume}");
    path = Fill(ReplaceAll(path, "/keys/{id}", "/keys/{key}"));
    RequestHead head{probe.method == "*" ? "GET" : probe.method,
                     path + Fill("?path=a&target=b&snapshotId={snapshot}&sandbox_ids={id}")};
    head.headers.Add("Content-Type", "application/json");
    head.headers.Add("E2b-Sandbox-Id", victim_.sandbox_id());
    head.headers.Add("E2b-Sandbox-Port", probe.port);
    if (!credential.key.empty()) {
      head.headers.Add("Authorization", "Bearer " + credential.key);
      head.headers.Add("X-API-Key", credential.key);
      for (const char* name : {"X-Access-Token", "E2B-Traffic-Access-Token", "X-Bulkhead-Token"}) {
        if (!credential.token.empty()) head.headers.Add(name, credential.token);
      }
    }
    const auto body = kBodies.find(probe.method + ' ' + probe.pattern);
    const std::string text = body != kBodies.end() ? body->second : "{}";
    HttpClient client(Url::Parse(stack_.variable("BULKHEAD_URL"), "http", 80).endpoint);
    const auto reply = Await(client.Send(
        head, head.method == "GET" ? "" : ReplaceAll(text, "{snapshot}", things_["{snapshot}"])));
    // A stream that is let through may have no end.
    if (reply->head.headers.Get("Content-Type") == "text/event-stream") return {reply->head};
    return {reply->head, Await(reply->reader.ReadWholeBody(16_MiB))};
  }

  bool Reveals(const std::string& body) const {
    return std::ranges::any_of(
        things_, [&](const auto& thing) { return body.find(thing.second) != body.npos; });
  }

  const Credential& owner() const { return owner_; }
  // Those that are meant for its ports alone.
  std::array<std::string, 2> port_tokens() const {
    return {native_.access_token(), victim_.traffic_access_token()};
  }

 private:
  template <class T>
  T Make(const std::string& method, const std::string& target, const std::string& body,
         const std::string& key) {
    const HttpClient::Reply reply = stack_.Http(method, target, body, key);
    EXPECT_EQ(reply.head.status / 100, 2) << reply.body;
    return FromJson<T>(reply.body, UnknownFields::kKeep);
  }

  ApiKey NewKey(const std::string& tenant) {
    return Make<ApiKey>("POST", "/v1/keys", Format(R"({{"tenant": "{}"}})", tenant),
                        stack_.variable("BULKHEAD_API_KEY"));
  }

  e2b::Handle NewSandbox(const std::string& key) {
    auto handle = Make<e2b::Handle>("POST", "/v2/sandboxes",
                                    R"({"network": {"allowPublicTraffic": false}})", key);
    made_.emplace_back(nullptr, [this, key, id = handle.sandbox_id()](void*) {
      stack_.Http("DELETE", "/sandboxes/" + id, "", key);
    });
    return handle;
  }

  // With the victim's things. For what it has none of, any name will do.
  std::string Fill(std::string text) const {
    for (const auto& [capture, thing] : things_) text = ReplaceAll(text, capture, thing);
    for (size_t open = 0; (open = text.find('{')) != text.npos;)
      text.replace(open, text.find('}', open) - open + 1, "8000");
    return text;
  }

  RunningStack& stack_;
  const std::string tenant_;
  e2b::Handle victim_;
  Sandbox native_;
  Credential owner_;
  std::map<std::string, std::string> things_;
  std::vector<std::shared_ptr<void>> made_;
};

std::vector<Probe> AllRoutes() {
  const Config config = LoadConfig({});
  System system(config);  // It is asked nothing.
  const Front front(system, 0, [] { return ""; });
  std::vector<Probe> probes;
  for (const Router::Route& route : front.router().routes()) {
    if (!kOpenToAll.contains(route.pattern)) probes.push_back({route.method, route.pattern});
  }
  probes.push_back({"DELETE", "/templates/{snapshot}"});
  // These are told by their port, before any path is looked at.
  probes.insert(probes.end(), {{"GET", "/", "8000"},
                               {"POST", "/execute", "49999"},
                               {"GET", "/contexts", "49999"},
                               {"POST", "/contexts", "49999"},
                               {"POST", "/contexts/python/restart", "49999"},
                               {"DELETE", "/contexts/python", "49999"}});
  return probes;
}

// Whether the request is for one of the victim's things, rather than for the caller's own.
bool AimsAtVictim(const Probe& probe) {
  const std::string& path = probe.pattern;
  if (path.starts_with("/v1/uploads/")) return false;  // Each tenant has its own of any name.
  return probe.port != "49983" || path.find("{id}") != path.npos ||
         path.find("{snapshot}") != path.npos || path.find("{build}") != path.npos ||
         path.find("{secret}") != path.npos || path.find("/volumes/{") != path.npos ||
         path.starts_with("/volumecontent/") || path.starts_with("/process.") ||
         path.starts_with("/filesystem.") || path == "/files" || path == "/health" ||
         path == "/envs";
}

// To a tenant that has no such sandbox, E2B's protocol says so with 502.
bool IsRefusal(const HttpClient::Reply& reply) {
  const int status = reply.head.status;
  return status == 401 || status == 403 ||
         (status == 502 && reply.body.find("was not found") != reply.body.npos);
}

TEST_F(E2b, EveryRouteOfEveryProtocolRefusesAMissingWrongOrOtherTenantsCredential) {
  Credentials credentials(stack_, "victim");
  const std::vector<Credential> wrong = credentials.Wrong();
  const Credential rival = credentials.Rival();
  const std::vector<Probe> probes = AllRoutes();
  std::printf("%zu routes\n", probes.size());
  for (const Probe& probe : probes) {
    SCOPED_TRACE(Format("{} {} on port {}", probe.method, probe.pattern, probe.port));
    for (const Credential& credential : wrong) {
      const HttpClient::Reply reply = credentials.Send(probe, credential);
      EXPECT_TRUE(IsRefusal(reply)) << credential.name << ": " << reply.body;
    }
    if (probe.port != "8000" && !probe.pattern.starts_with("/contexts") && probe.method != "*") {
      for (const std::string& token : credentials.port_tokens())
        EXPECT_TRUE(IsRefusal(credentials.Send(probe, {"for ports", token, token})));
    }
    if (AimsAtVictim(probe)) {
      const HttpClient::Reply reply = credentials.Send(probe, rival);
      EXPECT_TRUE(IsRefusal(reply) || reply.head.status == 404) << reply.body;
    } else if (probe.method != "POST") {  // Which would make something of the rival's own.
      const HttpClient::Reply reply = credentials.Send(probe, rival);
      EXPECT_FALSE(reply.head.status < 400 && credentials.Reveals(reply.body)) << reply.body;
    }
  }
  // The requests were well aimed, and harmed nothing.
  for (const char* pattern :
       {"/v1/sandboxes/{id}", "/v1/jobs/{id}", "/v1/snapshots/{snapshot}", "/v1/builds/{id}",
        "/v2/sandboxes", "/secrets/{secret}", "/v1/volumes/{name}", "/envs"}) {
    const HttpClient::Reply reply = credentials.Send({"GET", pattern}, credentials.owner());
    EXPECT_TRUE(reply.head.status / 100 == 2 && credentials.Reveals(reply.body)) << reply.body;
  }
}

TEST_F(E2b, EveryRouteHasARuleAndEveryRuleARoute) {
  std::set<std::string> served;
  for (const Probe& probe : AllRoutes()) {
    if (probe.port == "49983") served.insert(probe.method + ' ' + probe.pattern);
  }
  served.erase("DELETE /templates/{snapshot}");
  const auto manifest = nlohmann::json::parse(ReadFile(BULKHEAD_SOURCE_DIR "/schemas/mcp.json"));
  for (const auto& tool : manifest.at("tools"))
    served.insert("tool " + tool.at("name").get<std::string>());
  std::set<std::string> ruled;
  for (const Rule& rule : AllRules()) ruled.emplace(rule.action);
  EXPECT_THAT(ruled, testing::ContainerEq(served));
}

// What is expected is worked out from the route, and not taken from the table.
TEST_F(E2b, EachRoleIsHeldToItsRightsOnEveryRoute) {
  Credentials credentials(stack_, "viewed");
  const auto is_beyond_role = [](const HttpClient::Reply& reply) {
    return reply.head.status == 403 && reply.body.find("this one's role is") != reply.body.npos;
  };
  const Credential viewer = credentials.WithRole("viewed", "viewer");
  const std::array others = {credentials.WithRole("tried", "runner"),
                             credentials.WithRole("tried", "owner"),
                             credentials.WithRole("tried", "admin")};
  const std::string sandbox =
      credentials.Send({"POST", "/v1/sandboxes/{id}/pause"}, credentials.owner()).body;
  const std::string activity = stack_.Cli({"activity", "--tenant", "viewed", "--json"}).out;

  for (const Probe& probe : AllRoutes()) {
    const std::string& path = probe.pattern;
    SCOPED_TRACE(Format("{} {} on port {}", probe.method, path, probe.port));
    const HttpClient::Reply seen = credentials.Send(probe, viewer);
    const bool only_reads = probe.method == "GET" || path == "/mcp" || path == "/v1/sign-in-links";
    if (!only_reads) EXPECT_TRUE(IsRefusal(seen)) << seen.body;
    EXPECT_THAT(seen.body, Not(HasSubstr("viewed."))) << "that is how a token begins";

    const bool is_admins = path.starts_with("/v1/tenants") ||
                           path.starts_with("/v1/storage-keys") || path.ends_with("/share");
    const bool is_owners =
        is_admins || path == "/v1/activity" || path == "/v1/keys" || path == "/v1/keys/{id}";
    EXPECT_TRUE(is_beyond_role(seen) || !is_owners);
    EXPECT_EQ(is_beyond_role(credentials.Send(probe, others[0])), is_owners);
    EXPECT_EQ(is_beyond_role(credentials.Send(probe, others[1])), is_admins);
    if (path != "/v1/keys/{id}") EXPECT_FALSE(is_beyond_role(credentials.Send(probe, others[2])));
    // Or the worker would fill up.
    if (probe.method != "POST" || !path.ends_with("/sandboxes")) continue;
    const auto made =
        FromJson<SandboxList>(stack_.Http("GET", "/v1/sandboxes", "", others[0].key).body);
    for (const Sandbox& each : made.sandboxes())
      stack_.Http("DELETE", "/v1/sandboxes/" + each.id(), "", others[0].key);
  }
  const std::string later =
      credentials.Send({"GET", "/v1/sandboxes/{id}"}, credentials.owner()).body;
  EXPECT_EQ(nlohmann::json::parse(later), nlohmann::json::parse(sandbox)) << "the viewer woke it";
  EXPECT_EQ(stack_.Cli({"activity", "--tenant", "viewed", "--json"}).out, activity);
  for (const char* pattern :
       {"/v1/sandboxes/{id}", "/v1/jobs/{id}", "/v2/sandboxes", "/volumes/{volume}"})
    EXPECT_TRUE(credentials.Reveals(credentials.Send({"GET", pattern}, viewer).body)) << pattern;
}

}  // namespace
}  // namespace bulkhead
