// Two apis and no worker, on paused sandboxes that are stored as 0.1 stored them.
#include "api/client/system.h"
#include "base/crypto.h"
#include "base/text/base64.h"
#include "model/config.h"
#include "model/sandbox_spec.h"
#include "schemas/e2b_control.pb.h"
#include "tests/e2e/stack_test.h"
#include "tests/support/local_servers.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

constexpr const char* kAdminKey = "the-operators-own-key";

class Apis : public testing::Test {
 protected:
  using Fields = std::vector<std::pair<std::string, std::string>>;

  Apis() { Await(system_.store.Open()); }

  std::string NewKey(const std::string& tenant) {
    Await(system_.store.jobs.AddTenant(Tenant(tenant)));
    ApiKey wanted;
    wanted.set_tenant(tenant);
    return Await(system_.store.keys.Create(wanted)).key();
  }

  Sandbox StoreSandbox(const std::string& tenant, std::string_view spec_json = "{}") {
    const auto spec = FromJson<SandboxSpec>(spec_json);
    const std::string& name = spec.idempotency_key();
    const SandboxKey key{Tenant(tenant),
                         SandboxId(name.empty() ? RandomHex(8) : Sha256Hex(name).substr(0, 24))};
    SandboxRecord record = NewSandboxRecord(key, spec, config_, WallNow());
    record.set_generation(1);
    Await(system_.store.sandboxes.Replace(key, 0, record));
    return record.sandbox();
  }

  void Start() {
    for (uint16_t& port : ports_) {
      port = FreePort();
      Environment environment = CleanEnvironment();
      environment.insert({{"BULKHEAD_NATS__URL", nats_.url()},
                          {"BULKHEAD_REDIS__URL", redis_.url()},
                          {"BULKHEAD_STORAGE__DATA_DIR", data_.path()},
                          {"BULKHEAD_STORAGE__KEY", config_.storage().key()},
                          {"BULKHEAD_API__ADMIN_KEY", kAdminKey},
                          {"BULKHEAD_API__LISTEN", Format("127.0.0.1:{}", port)}});
      apis_.emplace_back(Command{.argv = {BulkheadBinary(), "api"}, .environment = environment});
      Await(Retry([&] { return Send(port, "GET", "/healthz", {}); }, 60s));
    }
  }

  static Task<HttpClient::Reply> Send(uint16_t port, std::string method, std::string target,
                                      Fields fields, std::string body = {}) {
    HttpClient client({"127.0.0.1", port});
    co_return co_await client.Fetch({std::move(method), std::move(target), {std::move(fields)}},
                                    body);
  }
  static Fields As(const std::string& key) { return {{"Authorization", "Bearer " + key}}; }

  HttpClient::Reply Http(const std::string& method, const std::string& target,
                         const std::string& key, const std::string& body = {}) {
    return Await(Send(ports_[0], method, target, As(key), body));
  }
  // From the other api.
  int StatusOf(const std::string& target, const Fields& fields = {}) {
    return Await(Send(ports_[1], "GET", target, fields)).head.status;
  }
  Sandbox Read(const std::string& id, const std::string& key) {
    return FromJson<Sandbox>(Http("GET", "/v1/sandboxes/" + id, key).body);
  }
  void Revoke(const std::string& key) {
    const std::string id(Split(key, '_').at(1));
    EXPECT_EQ(Http("DELETE", "/v1/keys/" + id, kAdminKey).head.status, 200);
  }

  ProcessOutput Cli(const std::string& key, std::vector<std::string> words) {
    words.insert(words.begin(), BulkheadBinary());
    return Await(
        Capture({.argv = std::move(words),
                 .environment = {{"BULKHEAD_URL", Format("http://127.0.0.1:{}", ports_[0])},
                                 {"BULKHEAD_API_KEY", key}}}));
  }

  // As E2B's SDKs make it.
  static std::string SignedUrl(const std::string& agent_token) {
    const std::string hex = Sha256Hex("f:read::" + agent_token);
    std::string digest;
    for (size_t at = 0; at < hex.size(); at += 2)
      digest += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    return "/files?path=f&signature=v1_" + PercentEncode(Cut(ToBase64(digest), '=').first);
  }

  // How many of its access token, agent token, traffic token and signed URL are taken. A sandbox
  // that may not be woken answers those with 409 or 502.
  int Admitted(const Sandbox& seen) {
    const std::string& agent = seen.agent_token();
    const std::string traffic =
        agent.substr(0, agent.rfind('.') + 1) + Sha256Hex("traffic " + agent).substr(0, 40);
    const std::array statuses = {
        StatusOf(Format("/v1/sandboxes/{}/ports/80/", seen.id()),
                 {{"X-Bulkhead-Token", seen.access_token()}}),
        StatusOf("/envs", {{"E2b-Sandbox-Id", seen.id()}, {"X-Access-Token", agent}}),
        StatusOf("/", {{"Host", Format("80-{}.localhost", seen.id())},
                       {"E2B-Traffic-Access-Token", traffic}}),
        StatusOf(SignedUrl(agent))};
    EXPECT_THAT(statuses, testing::Each(testing::AnyOf(401, 403, 409, 502)));
    return static_cast<int>(std::ranges::count_if(statuses, [](int each) { return each > 403; }));
  }

  LocalServer nats_{LocalServer::kNats};
  LocalServer redis_{LocalServer::kRedis};
  TemporaryFolder data_;
  Config config_ = [this] {
    Config config = StoreConfig(nats_, data_);
    config.mutable_redis()->set_url(redis_.url());
    return config;
  }();
  System system_{config_};
  std::array<uint16_t, 2> ports_{};
  std::vector<Process> apis_;
};

TEST_F(Apis, KeepTheIdsOfAnEarlierReleaseButNeverTakeOneTenantsForAnothers) {
  const char* shared = R"({"idempotencyKey": "preview"})";
  const std::string alice = NewKey("alice");
  const std::string bob = NewKey("bob");
  const std::string id = StoreSandbox("alice", shared).id();
  ASSERT_EQ(StoreSandbox("bob", shared).id(), id);
  const std::string own = StoreSandbox("bob", R"({"idempotencyKey": "own"})").id();
  Start();
  for (const std::string& key : {alice, bob})
    EXPECT_EQ(FromJson<Sandbox>(Http("POST", "/v1/sandboxes", key, shared).body).id(), id);
  EXPECT_EQ(Http("DELETE", "/v1/sandboxes/" + id, alice).head.status, 200);
  // Their ports are closed, so 403 says that one was found.
  EXPECT_EQ(StatusOf("/", {{"Host", Format("80-{}.localhost", id)}}), 502);
  EXPECT_EQ(StatusOf("/", {{"Host", Format("80-{}.localhost", own)}}), 403);
  EXPECT_EQ(Read(id, bob).state(), Sandbox::PAUSED);
}

TEST_F(Apis, EndTheTokensAndWaitsOfARevokedKeyAndNoOthers) {
  const std::string leaver = NewKey("a");
  const std::string stayer = NewKey("a");
  NewKey("b");
  const Sandbox old = StoreSandbox("a", R"({"wakeOnUse": false})");
  const Sandbox neighbours = StoreSandbox("b", R"({"wakeOnUse": false})");
  Start();
  const Sandbox leavers = Read(old.id(), leaver);
  const Sandbox stayers = Read(old.id(), stayer);
  for (const Sandbox& each : {old, leavers, stayers}) EXPECT_EQ(Admitted(each), 4);
  const auto link = FromJson<google::protobuf::Struct>(
      Http("GET", "/templates/t/files/" + std::string(64, 'a'), leaver).body, UnknownFields::kKeep);
  const std::string upload = Url::Parse(link.fields().at("url").string_value(), "http", 80).path;

  // No dispatcher runs, so each waits for the job that it has made.
  std::array<std::optional<HttpClient::Reply>, 2> replies;
  TaskSet waiting;
  for (const int i : {0, 1}) {
    waiting.Spawn(StoreResult(Send(ports_[1], "POST", "/v1/jobs?wait=600", As(i ? stayer : leaver),
                                   Format(R"({{"id": "job{}", "command": ["true"]}})", i)),
                              replies[i]));
    ASSERT_TRUE(
        Eventually([&] { return StatusOf(Format("/v1/jobs/job{}", i), As(stayer)) == 200; }));
  }
  Revoke(leaver);
  EXPECT_EQ(Admitted(leavers), 0);
  EXPECT_EQ(Admitted(old), 0);
  EXPECT_EQ(Admitted(stayers), 4);
  EXPECT_EQ(Admitted(neighbours), 4);
  EXPECT_EQ(Http("PUT", upload, "").head.status, 401);
  ASSERT_TRUE(Eventually([&] { return replies[0].has_value(); }));
  EXPECT_EQ(replies[0]->head.status, 401);
  Http("POST", "/v1/jobs/job1/cancel", stayer);
  ASSERT_TRUE(Eventually([&] { return replies[1].has_value(); }));
  EXPECT_THAT(replies[1]->body, HasSubstr("CANCELLED"));

  const auto rotated = FromJson<Sandbox>(
      Http("PATCH", "/v1/sandboxes/" + old.id(), stayer, R"({"rotateToken": true})").body);
  EXPECT_EQ(Admitted(stayers), 0);
  EXPECT_EQ(Admitted(rotated), 4);
}

TEST_F(Apis, ReadTheStoreAFewTimesForARequestWithoutAKeyHoweverMuchIsInIt) {
  constexpr int kRequests = 40;
  std::vector<Sandbox> sandboxes;
  for (int i = 0; i < 30; ++i) NewKey(Format("t{}", i));
  // More than one search tries at once.
  for (int i = 0; i < 29; ++i) NewKey("t0");
  std::generate_n(std::back_inserter(sandboxes), 40,
                  [&] { return StoreSandbox("t0", R"({"wakeOnUse": false})"); });
  Start();
  for (const Sandbox& each : sandboxes) EXPECT_EQ(StatusOf(SignedUrl(each.agent_token())), 502);

  int reads = 0;
  const auto counting =
      system_.store.nats.Subscribe("$JS.API.>", [&](const NatsMessage&) { ++reads; });
  const auto reads_for = [&](const std::string& target, const Fields& fields, int status) {
    reads = 0;
    for (int i = 0; i < kRequests; ++i) EXPECT_EQ(StatusOf(target, fields), status);
    return reads / kRequests;
  };
  // The apis' own rounds are counted too.
  EXPECT_LT(reads_for("/files?signature=x", {}, 401), 15);
  EXPECT_LT(reads_for(SignedUrl("t0.unknown"), {}, 401), 15);
  EXPECT_LT(reads_for("/", {{"Host", "80-unknown.localhost"}}, 502), 15);
}

TEST_F(Apis, ChangeOnlyWhatAnUpdateNames) {
  const std::string key = NewKey("a");
  Sandbox expected = StoreSandbox("a", R"({"pauseOnExpiry": true, "wakeOnUse": false, "egress": {
      "allow": [{"host": "a.test"}], "deny": [{"host": "bad.test"}], "limits": {"maxBytesSent": 9},
      "tripwire": {"deniedDestinations": 3, "action": "FREEZE"}}})");
  Egress& policy = *expected.mutable_egress();
  const std::string path = "/sandboxes/" + expected.id();
  Start();
  const auto expect_policy = [&] {
    EXPECT_EQ(ToJson(Read(expected.id(), key).egress()), ToJson(policy));
  };
  const auto update = [&](std::vector<std::string> words) {
    SCOPED_TRACE(Join(words, " "));
    words.insert(words.begin(), {"sandbox", "update", expected.id()});
    const ProcessOutput output = Cli(key, words);
    expect_policy();
    return output.err;
  };
  policy.mutable_allow(0)->set_host("b.test");
  update({"--allow", "b.test"});
  policy.mutable_deny(0)->set_host("worse.test");
  update({"--deny", "worse.test"});
  policy.mutable_tripwire()->set_action(Tripwire::ALERT);
  update({"--tripwire", "alert"});
  SecretRecord secret;
  *secret.mutable_info() = FromJson<SecretInfo>(R"({"name": "s", "hosts": ["c.test"]})");
  Await(system_.store.secrets.Put(Tenant("a"), secret));
  *policy.add_allow() = FromJson<EgressRule>(R"({"host": "c.test", "secret": "s"})");
  update({"--secret", "s"});
  policy.set_public_internet(true);
  update({"--allow-public"});
  update({"--ttl", "999"});
  EXPECT_TRUE(Read(expected.id(), key).pause_on_expiry());
  update({"--delete-on-expiry", "--wake"});
  EXPECT_FALSE(Read(expected.id(), key).pause_on_expiry());
  EXPECT_TRUE(Read(expected.id(), key).wake_on_use());

  EXPECT_THAT(update({"--no-network", "--allow", "d.test"}), HasSubstr("contradict"));
  EXPECT_THAT(update({"--clear", "all"}), HasSubstr("one of allow, "));
  for (const char* body : {R"({"egressFields": ["alow"]})", R"({"egressFields": ["allow.host"]})",
                           R"({"egressFields": ["deny"], "egress": {"policy": "p"}})"}) {
    EXPECT_THAT(Http("PATCH", "/v1" + path, key, body).body, HasSubstr("egressFields"));
    expect_policy();
  }
  policy.clear_allow();
  policy.clear_public_internet();
  update({"--no-network"});

  *policy.add_allow() = FromJson<EgressRule>(R"({"host": "e.test", "websocket": true})");
  Http("PUT", path + "/network", key, R"({"allowOut": ["e.test"], "denyOut": ["0.0.0.0/0"]})");
  expect_policy();
  policy.clear_deny();
  policy.clear_limits();
  update({"--clear", "deny", "--clear", "limits"});
  policy.Clear();
  Http("PATCH", "/v1" + path, key, R"({"egress": {}})");
  expect_policy();
}

TEST_F(Apis, RefuseWhatTheyWouldIgnoreAndNameWhatTheyDoNotKnow) {
  const std::string key = NewKey("a");
  const std::string id = StoreSandbox("a", R"({"wakeOnUse": false})").id();
  AuditLog log;
  log.add_events()->set_sandbox("gone");
  log.mutable_events(0)->set_allowed(true);
  Await(system_.store.audit.Append(Tenant("a"), log, "batch"));
  Start();
  EXPECT_THAT(Cli(kAdminKey, {"audit", id}).err, HasSubstr("there is no job, sandbox or build"));
  EXPECT_EQ(StatusOf("/v1/audit?id=unknown", As(key)), 404);
  EXPECT_EQ(StatusOf("/v1/audit?id=" + id, As(key)), 200);
  EXPECT_EQ(StatusOf("/v1/audit?denied=true&id=gone", As(key)), 200);
  EXPECT_EQ(StatusOf("/v1/sandboxes?state=deleted", As(key)), 400);
  EXPECT_EQ(StatusOf(Format("/v2/sandboxes/{}/logs?direction=back", id), As(key)), 400);
  EXPECT_THAT(Cli(key, {"sandbox", "list", "-m", "task"}).err, HasSubstr("NAME=VALUE"));

  const std::string exec = Format("/v1/sandboxes/{}/exec", id);
  for (const auto& [target, body] :
       Fields{{exec, R"({"command": ["true"], "sandboxId": "another"})"},
              {exec, R"({"command": ["true"], "maxAttempts": 3})"},
              {"/v1/sandboxes", R"({"rebootAfterExpiry": true})"},
              {"/sandboxes",
               R"({"allowInternetAccess": true, "network": {"allowInternetAccess": false}})"}}) {
    EXPECT_EQ(Http("POST", target, key, body).head.status, 400) << body;
  }
  EXPECT_EQ(Http("POST", "/v1/keys", kAdminKey, R"({"key": "mine"})").head.status, 400);
  Fields fields = As(key);
  fields.emplace_back("Idempotency-Key", "one");
  const auto reply =
      Await(Send(ports_[0], "POST", "/v1/sandboxes", fields, R"({"idempotencyKey": "two"})"));
  EXPECT_THAT(reply.body, HasSubstr("differ"));
}

}  // namespace
}  // namespace bulkhead
