// Quotas that change, suspension, deletion, shared templates and usage.
#include <csignal>

#include "cli/stack/data_folder.h"
#include "cli/stack/servers.h"
#include "model/usage.h"
#include "store/jetstream/jetstream.h"
#include "tests/teams/teams_test.h"

namespace bulkhead {
namespace {

TEST_F(Teams, AQuotaChangesWhileJobsWait) {
  Ok({"tenant", "create", "acme", "--max-vms", "1", "--max-queued", "2"});
  const ApiKey key = Key("acme", "runner");
  const auto submit = [&] {
    return stack_.Http("POST", "/v1/jobs", ToJson(Bash("sleep 100")), key.key());
  };
  const auto running = [&] {
    return FromJson<JobList>(Ok({"jobs", "--state", "running", "--json"}, key)).jobs_size();
  };
  submit();
  const std::string second = FromJson<Job>(submit().body).id();
  EXPECT_EQ(submit().head.status, 429);
  ASSERT_TRUE(Eventually([&] { return running() == 1; }));
  EXPECT_EQ(stack_.Get(second, 1, key.key()).state(), Job::QUEUED);

  Ok({"tenant", "update", "acme", "--max-vms", "2"});
  EXPECT_TRUE(Eventually([&] { return running() == 2; }));
  EXPECT_EQ(submit().head.status, 429);
  Ok({"tenant", "update", "acme", "--clear-quota"});
  EXPECT_EQ(submit().head.status, 202);
  EXPECT_THAT(As({}, {"tenant", "create", "acme"}).err, HasSubstr("already"));
}

TEST_F(Teams, ASuspensionRefusesKeysPausesSandboxesAndHoldsTheQueue) {
  const ApiKey key = Key("acme", "runner");
  const auto sandbox = FromJson<Sandbox>(Ok({"sandbox", "create", "--json"}, key));
  Ok({"tenant", "suspend", "acme"});
  EXPECT_THAT(As(key, {"jobs"}).err, HasSubstr("is suspended"));
  const std::string port =
      Format("/v1/sandboxes/{}/ports/80/?bulkhead_token={}", sandbox.id(), sandbox.access_token());
  EXPECT_EQ(stack_.Http("GET", port).head.status, 401);
  EXPECT_THAT(Ok({"sandbox", "list", "--tenant", "acme"}), HasSubstr("PAUSED"));
  const std::string job = Ok({"submit", "--tenant", "acme", "-c", "print(1)"});
  stack_.Run(Python("pass"));  // One that came later has had its turn.
  EXPECT_THAT(Ok({"jobs", "--tenant", "acme"}), HasSubstr("QUEUED"));

  Ok({"tenant", "resume", "acme"});
  EXPECT_EQ(Ok({"result", job}, key), "1");
  EXPECT_EQ(Ok({"sandbox", "exec", sandbox.id(), "--", "echo", "back"}, key), "back");
  EXPECT_THAT(As({}, {"tenant", "suspend", "default"}).err,
              HasSubstr("can be suspended or deleted"));
}

class Deletion : public Teams {
 protected:
  // Something of every kind, some of it under way.
  void UseEverything(const ApiKey& key) {
    Ok({"volume", "create", "data"}, key);
    Ok({"secret", "set", "hook", "--host", "hooks.test", "--signs-webhooks"}, key,
       "whsec_" + std::string(44, 'A'));
    origin_.AnswerWith(MockOrigin::Response("", "", 503));
    Ok({"submit", "--wait", "--webhook", "https://hooks.test/", "--webhook-secret", "hook", "-c",
        "print('x' * 200_000)"},
       key);
    WriteFile(stack_.work_folder() / "Dockerfile", "FROM base\nCOPY Dockerfile /opt/");
    Ok({"template", "build", "own", "."}, key);
    const std::string sandbox = Ok({"sandbox", "create", "--volume", "data:/data"}, key);
    Ok({"sandbox", "exec", sandbox, "--", "touch", "/data/a"}, key);
    Ok({"sandbox", "snapshot", sandbox}, key);
    Ok({"key", "revoke", Key(key.tenant(), "viewer").id()});
    Ok({"submit", "--batch", "-", "--priority", "low"}, key, "{\"command\": [\"sleep\", \"500\"]}");
    for (const char* priority : {"low", "high"})
      Ok({"submit", "--priority", priority, "--exec", "--", "sleep", "500"}, key);
    Ok({"usage"}, key);
  }

  // The streams, messages and blobs that have this text.
  std::set<std::string> TracesOf(const std::string& text) {
    Nats nats(
        NatsUrl(FromJson<Installation>(ReadFile(stack_.data_folder() / "installation.json"))));
    Await(nats.WaitUntilConnected());
    JetStream jetstream(nats);
    std::set<std::string> found;
    for (const std::string& stream : Await(jetstream.StreamsListeningOn(">"))) {
      if (stream.find(text) != stream.npos) found.insert(stream);
      Await(jetstream.RemoveIf(stream, [&](const StoredMessage& message) {
        if ((message.subject + message.data).find(text) != text.npos) found.insert(stream);
        return false;
      }));
    }
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(stack_.data_folder() / "blobs")) {
      if (entry.is_regular_file() && entry.path().native().find(text) != text.npos)
        found.insert(entry.path());
    }
    return found;
  }
};

TEST_F(Deletion, LeavesNothingThoughItIsInterruptedAndTheNameCanBeUsedAnew) {
  const ApiKey key = Key("leaver", "runner");
  const ApiKey neighbour = Key("high_leaver", "runner");
  Ok({"sandbox", "create"}, neighbour);
  Ok({"tenant", "update", "leaver", "--max-stored-mib", "10000"});
  UseEverything(key);
  Ok({"sandbox", "list"}, key);
  EXPECT_THAT(TracesOf("leaver"), testing::SizeIs(testing::Gt(25)));
  Ok({"tenant", "delete", "high_leaver", "--yes"});
  EXPECT_THAT(TracesOf("leaver"), testing::Contains("bulkhead_lane_high_leaver"));

  EXPECT_EQ(stack_.Http("DELETE", "/v1/tenants/leaver").head.status, 202);
  EXPECT_THAT(As(key, {"jobs"}).err, HasSubstr("unknown or revoked"));
  EXPECT_THAT(As({}, {"key", "create", "leaver"}).err, HasSubstr("being deleted"));
  ASSERT_TRUE(Eventually([&] { return stack_.Vmms().empty(); }));
  const pid_t api = stack_.Members().at("api").pid;
  kill(api, SIGKILL);
  ASSERT_TRUE(Eventually([&] { return stack_.Members().at("api").pid != api; }));
  ASSERT_TRUE(
      Eventually([&] { return stack_.Http("GET", "/v1/tenants/leaver").head.status == 404; }));
  // These have its name: the admin's own log, and the note by which workers drop their copies.
  const std::set<std::string> expected = {"bulkhead_activity_default", "bulkhead_destructions"};
  EXPECT_TRUE(Eventually([&] { return TracesOf("leaver") == expected; }, 10s))
      << Join(TracesOf("leaver"), " ");
  EXPECT_THAT(TracesOf(key.id()), ElementsAre("bulkhead_activity_default"));

  const ApiKey heir = Key("leaver", "runner");
  EXPECT_THAT(Ok({"template", "list"}, heir), Not(HasSubstr("own")));
  const std::string sandbox = Ok({"sandbox", "create"}, heir);
  EXPECT_EQ(FromJson<SandboxList>(Ok({"sandbox", "list", "--json"}, heir)).sandboxes_size(), 1);
  Ok({"sandbox", "snapshot", sandbox}, heir);
  Ok({"run", "--allow", "api.test", "--exec", "--", "curl", "-s", "http://api.test"}, heir);
  EXPECT_THAT(Ok({"audit"}, heir), AllOf(HasSubstr("api.test"), Not(HasSubstr("hooks.test"))));
  EXPECT_EQ(FromJson<UsageReport>(Ok({"usage", "--json"}, heir)).days(0).jobs(), 1);
}

TEST_F(Teams, ASharedTemplateServesEveryTenantAndOutlastsItsMaker) {
  const ApiKey maker = Key("maker", "runner");
  const ApiKey user = Key("user", "runner");
  WriteFile(stack_.work_folder() / "Dockerfile", "FROM base\nRUN echo common >/opt/note");
  Ok({"template", "build", "tools", "."}, maker);
  const std::vector<std::string> use = {"run", "--template", "tools",    "--exec",
                                        "--",  "cat",        "/opt/note"};
  EXPECT_THAT(As(user, use).err, HasSubstr("unknown template"));
  Ok({"template", "share", "tools", "--tenant", "maker"});
  Ok({"tenant", "delete", "maker", "--yes"});
  stack_.Stop(SIGTERM);
  RemoveTree(stack_.data_folder() / "workers");
  stack_.Start();

  EXPECT_EQ(Ok(use, user), "common");
  EXPECT_THAT(Ok({"status"}, Key("onlooker", "viewer")), HasSubstr("tools"));
  EXPECT_THAT(As(user, {"template", "rm", "tools"}).err, HasSubstr("is shared"));
  const std::string sandbox = Ok({"sandbox", "create", "--template", "tools"}, user);
  Ok({"sandbox", "pause", sandbox}, user);
  Ok({"template", "unshare", "tools"});
  EXPECT_THAT(As(user, use).err, HasSubstr("unknown template"));
  EXPECT_EQ(Ok({"sandbox", "exec", sandbox, "--", "cat", "/opt/note"}, user), "common");
}

TEST_F(Teams, UsageAddsUpAcrossAKilledDispatcher) {
  const ApiKey key = Key("-1", "runner");
  const auto total = [&] {
    DailyUsage sum;
    const auto report = FromJson<UsageReport>(Ok({"usage", "--json"}, key));
    for (const DailyUsage& day : report.days()) Add(sum, day);
    return sum;
  };
  std::vector<std::string> ids(30);
  for (std::string& id : ids) id = stack_.Submit(Bash("sleep 0.2"), key.key()).id();
  double seconds = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Timings timings = stack_.Get(ids[i], 120, key.key()).result().timings();
    seconds += (timings.run_ms() + timings.collect_ms()) / 1000;
    if (i % 10 != 3) continue;
    total();
    kill(stack_.Members().at("dispatcher-1").pid, SIGKILL);
  }
  EXPECT_EQ(total().jobs(), 30);
  EXPECT_NEAR(total().job_seconds(), seconds, 1e-6);
  EXPECT_NEAR(total().memory_gib_seconds(), seconds / 2, 1e-6);

  const Stopwatch lifetime;
  const std::string sandbox = Ok({"sandbox", "create"}, key);
  Ok({"sandbox", "exec", sandbox, "--", "sleep", "1"}, key);
  Ok({"sandbox", "delete", sandbox}, key);
  stack_.Stop(SIGTERM);
  const double longest = Seconds(lifetime.Elapsed());
  stack_.Start();
  EXPECT_THAT(total().sandbox_seconds(), AllOf(testing::Gt(1), testing::Lt(longest)));
  EXPECT_THAT(stack_.Http("GET", "/v1/usage?allTenants&format=csv").body, HasSubstr(",'-1,"));
}

}  // namespace

}  // namespace bulkhead
