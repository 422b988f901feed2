// What keys may do, and the log of what they did.
#include "tests/e2b/e2b_test.h"
#include "tests/teams/teams_test.h"

namespace bulkhead {
namespace {

TEST_F(Teams, AnOwnerManagesOnlyItsTenantsKeysAndGivesNoMoreThanItHas) {
  const auto owner = FromJson<ApiKey>(
      Ok({"key", "create", "acme", "--role", "owner", "--expires", "2h", "--json"}));
  const ApiKey rival = Key("rival", "runner");
  const ApiKey boss = Key("acme", "admin");
  const auto made = FromJson<ApiKey>(Ok({"key", "create", "--json"}, owner));
  EXPECT_EQ(made.role(), "runner");
  EXPECT_EQ(made.created_by(), owner.id());
  EXPECT_EQ(made.expires_at().seconds(), owner.expires_at().seconds());

  for (const std::vector<std::string>& denied :
       std::vector<std::vector<std::string>>{{"key", "create", "--admin"},
                                             {"key", "create", "rival"},
                                             {"jobs", "--tenant", "rival"},
                                             {"usage", "--all-tenants"},
                                             {"key", "list", "--all-tenants"}})
    EXPECT_THAT(As(owner, denied).err, HasSubstr("takes an admin key"));
  for (const ApiKey& key : {rival, boss})
    EXPECT_THAT(As(owner, {"key", "revoke", key.id()}).err, HasSubstr("no such key"));
  EXPECT_THAT(Ok({"key", "list"}, owner), AllOf(HasSubstr(made.id()), Not(HasSubstr(rival.id()))));

  const auto keys = FromJson<ApiKeyList>(Ok({"key", "list", "--tenant", "acme", "--json"}));
  for (const ApiKey& key : keys.keys()) EXPECT_EQ(key.has_last_used_at(), key.id() == owner.id());
  Ok({"key", "revoke", made.id()}, owner);
  EXPECT_THAT(As(made, {"jobs"}).err, HasSubstr("revoked"));
}

TEST_F(Teams, TheLogSaysWhoChangedWhatAndThingsNameTheirKeys) {
  const ApiKey owner = Key("acme", "owner");
  const ApiKey runner = Key("acme", "runner");
  const std::string id = Ok({"sandbox", "create"}, runner);
  Ok({"secret", "set", "token", "--host", "api.test", "--header", "A: {}"}, runner, "canary-value");
  const auto job = FromJson<Job>(Ok({"submit", "--wait", "-c", "1"}, runner));
  EXPECT_EQ(job.created_by(), runner.id());
  const std::string fork = Ok({"sandbox", "fork", id}, owner);
  EXPECT_EQ(FromJson<Sandbox>(Ok({"sandbox", "inspect", id}, owner)).created_by(), runner.id());
  EXPECT_EQ(FromJson<Sandbox>(Ok({"sandbox", "inspect", fork}, owner)).created_by(), owner.id());
  EXPECT_THAT(Ok({"sandbox", "list", "--all-tenants"}),
              testing::ContainsRegex("acme +" + id + " +RUNNING .* [0-9]+/512 "));
  Ok({"sandbox", "exec", "--tenant", "acme", id, "--", "true"});
  Ok({"sandbox", "delete", "--tenant", "acme", id});
  EXPECT_FALSE(As(runner, {"sandbox", "delete", id}).status.ok());

  const std::string json = Ok({"activity", "--json"}, owner);
  std::vector<std::string> lines;
  const auto log = FromJson<ActivityLog>(json);
  for (const ActivityEvent& event : log.events())
    lines.push_back(Format("{} {} {}", event.key_id(), event.action(), Join(event.made(), "")));
  EXPECT_THAT(lines, ElementsAre("operator DELETE /v1/sandboxes/{id} ",
                                 owner.id() + " POST /v1/sandboxes/{id}/fork " + fork,
                                 runner.id() + " PUT /v1/secrets/{name} ",
                                 runner.id() + " POST /v1/sandboxes " + id,
                                 "operator POST /v1/keys " + runner.id(),
                                 "operator POST /v1/keys " + owner.id()));
  EXPECT_THAT(json, AllOf(Not(HasSubstr("canary")), Not(HasSubstr(runner.key()))));
  EXPECT_EQ(
      FromJson<ActivityLog>(Ok({"activity", "--json", "--key", runner.id(), "-n", "1"}, owner))
          .events(0)
          .target(),
      "/v1/secrets/token");
  EXPECT_THAT(Ok({"activity"}), HasSubstr("default as acme"));
}

TEST_F(Teams, AViewerOverMcpCanListButNotRun) {
  const ApiKey viewer = Key("acme", "viewer");
  const auto call = [&](const std::string& tool, const std::string& arguments) {
    const std::string request = Format(
        R"({{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{"name": "{}", "arguments": {}}}}})",
        tool, arguments);
    return stack_.Http("POST", "/mcp", request, viewer.key()).body;
  };
  EXPECT_THAT(call("list_sandboxes", "{}"), HasSubstr(R"("sandboxes":[])"));
  EXPECT_THAT(call("run_code", R"({"code": "1"})"), HasSubstr("takes a runner key"));
  EXPECT_THAT(call("create_sandbox", "{}"), HasSubstr("takes a runner key"));
}

TEST_F(Teams, AKeyOnNatsReachesOnlyItsTenantsSubjectsAndEndsWithItsRevocation) {
  RunClient(stack_, "tests/teams/nats_keys.py");
}

class Tracing : public EgressTest {
 protected:
  Tracing()
      : EgressTest("[tracing]\nendpoint = 'http://127.0.0.1:4318'\nheaders = ['X-Team: a']") {}
};

TEST_F(Tracing, AJobIsOneTreeFromItsCallerToTheGateway) {
  RunClient(stack_, "tests/teams/traces.py");
}

}  // namespace

}  // namespace bulkhead
