// Secrets, audit, tripwires and webhooks, as users and operators meet them.
#include <csignal>

#include "base/text/base64.h"
#include "tests/egress/egress_test.h"

namespace bulkhead {
namespace {

class Operation : public EgressTest {
 protected:
  Operation()
      : EgressTest(R"(webhook_retry_ms = 100
          [gateway.policies.web]
          allow = [{host = "*.test"}]
          [gateway.ceilings.intern]
          allow = [{host = "other.test"}]
          [gateway.secrets.mounted]
          file = "{folder}/mounted"
          hosts = ["api.test"]
          header = "X-Key: {}")") {}

  ProcessOutput RunBash(std::vector<std::string> options, const std::string& code) {
    options.insert(options.begin(), {"run", "--lang", "bash", "-c", code});
    return stack_.Cli(options);
  }

  JobSpec WithWebhook(const std::string& url) {
    SetSecret({"hook", "--host", "hooks.test", "--signs-webhooks"},
              "whsec_" + ToBase64(signing_key_));
    JobSpec spec = Python("print('done')");
    spec.mutable_webhook()->set_url(url);
    spec.mutable_webhook()->set_secret("hook");
    return spec;
  }

  const std::string signing_key_ = std::string(32, 'k');
};

TEST_F(Operation, CliSaysWhichAllowWouldAdmitADeniedRequest) {
  SetSecret({"key", "--host", "api.test", "--header", "Authorization: Token {}"}, "first-value");
  const ProcessOutput output =
      RunBash({"--allow", "api.test", "--secret", "key"},
              "curl -s https://api.test/a?private=1 http://other.test:81/b");
  EXPECT_THAT(
      output.out,
      StartsWith("helloBulkhead's gateway refused this request: no rule allows other.test:81"));
  EXPECT_THAT(output.err, HasSubstr("to admit it, add --allow other.test:81\n"));
  EXPECT_EQ(origin_.requests.at(0).header("Authorization"), "Token first-value");

  const std::string table = stack_.Cli({"audit"}).out;
  EXPECT_THAT(table, AllOf(HasSubstr("GET api.test:443/a\n"), HasSubstr("NO_RULE")));
  EXPECT_THAT(stack_.Cli({"audit", "--denied"}).out,
              AllOf(HasSubstr("other.test:81"), Not(HasSubstr("api.test"))));
  EXPECT_THAT(stack_.Metrics("gateway-1"),
              HasSubstr("bulkhead_egress_decisions_total{reason=\"NO_RULE\"} 1"));
}

TEST_F(Operation, SecretsRotateAndAreRemovedWithoutARestart) {
  const auto sent = [&](const std::string& name, std::string_view header) {
    origin_.requests.clear();
    const ProcessOutput output = RunBash({"--secret", name}, "curl -s https://api.test");
    return origin_.requests.empty() ? output.err : origin_.requests[0].header(header);
  };
  for (const std::string value : {"first-value", "second-value"}) {
    SetSecret({"key", "--host", "api.test"}, value);
    EXPECT_EQ(sent("key", "Authorization"), "Bearer " + value);
    WriteFile(folder_ / "mounted", value + "\r\n");
    EXPECT_EQ(sent("mounted", "X-Key"), value);
  }
  EXPECT_THAT(stack_.Cli({"secret", "list"}).out, AllOf(HasSubstr("key "), HasSubstr("by a file")));
  EXPECT_TRUE(stack_.Cli({"secret", "rm", "key"}).status.ok());
  EXPECT_THAT(sent("key", "Authorization"), HasSubstr("there is no secret named \"key\""));
  EXPECT_THAT(stack_.Cli({"secret", "rm", "mounted"}).err, HasSubstr("comes from a file"));
}

TEST_F(Operation, TenantsShareNoSecretOrAuditAndKeepUnderTheirCeiling) {
  SetSecret({"key", "--host", "other.test"}, "first-value");
  const std::string intern = NewKey("intern");
  EXPECT_EQ(stack_.Http("GET", "/v1/secrets", "", intern).body, "{\"secrets\":[]}\n");
  EXPECT_EQ(stack_.Http("DELETE", "/v1/secrets/key", "", intern).head.status, 404);

  const std::string id =
      stack_
          .Submit(WithEgress(
                      Bash("curl -s http://api.test https://other.test"),
                      R"({"policy": "web", "allow": [{"host": "other.test", "secret": "key"}]})"),
                  intern)
          .id();
  const EgressReport report = stack_.Get(id, 60, intern).result().egress();
  ASSERT_EQ(report.denials_size(), 2);
  EXPECT_EQ(report.denials(0).reason(), AuditEvent::ABOVE_CEILING);
  EXPECT_EQ(report.denials(1).reason(), AuditEvent::SECRET_UNAVAILABLE);
  EXPECT_EQ(origin_.connections, 0);

  const auto events = [&](const std::string& query, const std::optional<std::string>& key) {
    return FromJson<AuditLog>(stack_.Http("GET", "/v1/audit" + query, "", key).body).events_size();
  };
  EXPECT_EQ(events("?id=" + id, intern), 2);
  EXPECT_EQ(stack_.Http("GET", "/v1/audit?id=another", "", intern).head.status, 404);
  EXPECT_EQ(events("", std::nullopt), 0);
}

TEST_F(Operation, BadPolicyOrSecretIsRefusedAtOnce) {
  const std::map<std::string, std::string> cases = {
      {R"("egress": {"allow": [{"host": "https://api.test"}]})", "egress rule allow[0]"},
      {R"("egress": {"policy": "wbe"})", "available: web"},
      {R"("webhook": {"url": "https://user:pw@hooks.test", "secret": "s"})", "a webhook's URL"},
      {R"("webhook": {"url": "https://hooks.test"})", "needs a secret"}};
  QueueClient queue(stack_);
  int number = 0;
  for (const auto& [fields, complaint] : cases) {
    const std::string id = Format("bad{}", ++number);
    const std::string spec = Format(R"({{"id": "{}", "command": ["true"], {}}})", id, fields);
    const HttpClient::Reply reply = stack_.Http("POST", "/v1/jobs", spec);
    EXPECT_EQ(reply.head.status, 400);
    EXPECT_THAT(reply.body, HasSubstr(complaint));
    queue.Publish(spec);
    EXPECT_EQ(FromJson<Job>(queue.AwaitResult(id)).result().outcome(), Result::REJECTED);
  }
  const HttpClient::Reply reply =
      stack_.Http("PUT", "/v1/secrets/key", R"({"value": unquoted-canary})");
  EXPECT_EQ(reply.head.status, 400);
  EXPECT_THAT(reply.body, Not(HasSubstr("canary")));
  EXPECT_THAT(stack_.Cli({"secret", "set", "a.b", "--host", "api.test"}, "x").err,
              HasSubstr("not a secret's name"));
}

TEST_F(Operation, TripwireEndsAJobThatProbesAndTellsSubscribers) {
  QueueClient client(stack_);
  std::map<std::string, std::string> heard;
  const auto subscription =
      client.nats().Subscribe("bulkhead.*.default.probe",
                              [&](NatsMessage message) { heard[message.subject] += message.data; });
  JobSpec spec = WithEgress(
      Bash("curl -s http://{a,b,c}.example.com; sleep 200"),
      R"({"allow": [{"host": "api.test"}], "tripwire": {"deniedDestinations": 3, "action": "TERMINATE"}})");
  spec.set_id("probe");
  const Result result = stack_.Run(spec);
  EXPECT_EQ(result.outcome(), Result::CANCELLED);
  EXPECT_EQ(result.error(), "the tripwire ended the job: 3 destinations were denied");
  ASSERT_TRUE(Eventually([&] { return heard.contains("bulkhead.results.default.probe"); }));
  EXPECT_EQ(FromJson<Alert>(heard["bulkhead.alerts.default.probe"]).action(), Tripwire::TERMINATE);
  EXPECT_EQ(FromBinary<AuditLog>(heard["bulkhead.audit.default.probe"]).events_size(), 3);
}

TEST_F(Operation, TripwireCutsTheNetworkOfAJobThatFronts) {
  const ProcessOutput output =
      RunBash({"--allow", "api.test", "--tripwire", "cut"},
              "curl -s -H 'Host: other.test' http://api.test; curl -s http://api.test");
  EXPECT_THAT(output.out, HasSubstr("the tripwire has cut this sandbox off"));
  EXPECT_THAT(output.err, HasSubstr("the tripwire went off: domain fronting"));
  EXPECT_EQ(origin_.connections, 0);
}

TEST_F(Operation, WebhookIsSignedAndRetriedAcrossARestartOfEverything) {
  origin_.AnswerWith(MockOrigin::Response("", "", 503));
  const std::string id = stack_.Submit(WithWebhook("https://hooks.test/in?token=t")).id();
  ASSERT_TRUE(Eventually([&] { return origin_.requests.size() >= 2; }));
  stack_.Stop(SIGTERM);
  const SeenRequest first = origin_.requests[0];
  origin_.requests.clear();
  origin_.AnswerWith(MockOrigin::Response("", "", 204));
  stack_.Start();
  ASSERT_TRUE(Eventually([&] {
    return stack_.Cli({"audit", "--json", id}).out.find(R"("status":204)") != std::string::npos;
  }));

  const SeenRequest& last = origin_.requests.at(0);
  EXPECT_EQ(last.head.target, "/in?token=t");
  EXPECT_EQ(last.header("webhook-id"), first.header("webhook-id"));
  const ProcessOutput receiver = Await(
      Capture({.argv = {"/usr/bin/python3", "-c", R"(
import base64, hmac, json, sys
body = sys.stdin.buffer.read()
key, *parts = map(str.encode, sys.argv[1:])
event = json.loads(body)
print("v1," + base64.b64encode(hmac.digest(key, b".".join([*parts, body]), "sha256")).decode(),
      event["type"], event["data"]["id"], event["data"]["result"]["stdout"], end=""))",
                        signing_key_, last.header("webhook-id"), last.header("webhook-timestamp")}},
              last.body));
  EXPECT_EQ(receiver.out, Format("{} job.finished {} done\n", last.header("webhook-signature"), id))
      << receiver.err;
}

TEST_F(Operation, WebhookPassesTheSameAddressChecks) {
  resolver_.records["hooks.test"] = {"127.0.0.1"};
  stack_.Submit(WithWebhook("http://hooks.test/"));
  EXPECT_TRUE(
      Eventually([&] { return stack_.Logs().find("gave up a webhook") != std::string::npos; }));
  EXPECT_THAT(stack_.Cli({"audit", "--denied"}).out, HasSubstr("PRIVATE_ADDRESS"));
  EXPECT_EQ(origin_.connections, 0);
}

}  // namespace
}  // namespace bulkhead
