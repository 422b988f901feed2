#include <set>

#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

using Lifecycle = SandboxTest;

TEST_F(Lifecycle, UnsyncedWritesSurviveFivePausesOneOfThemByTimeout) {
  const SandboxHandle sandbox = Create();
  for (int round = 1; round <= 5; ++round) {
    sandbox.Sh(Format("echo {} >> rounds", round));
    round == 3 ? sandbox.Update(R"({"ttlMs": 200, "pauseOnExpiry": true})") : sandbox.Pause();
    ASSERT_TRUE(Becomes(sandbox, Sandbox::PAUSED));
    EXPECT_TRUE(Eventually([&] { return stack_.Vmms().empty(); }));
    EXPECT_EQ(sandbox.Resume().state(), Sandbox::RUNNING);
  }
  EXPECT_EQ(sandbox.Sh("cat rounds"), "1\n2\n3\n4\n5\n");
}

TEST_F(Lifecycle, RollbackRestoresFilesAndProcesses) {
  const SandboxHandle sandbox = Create();
  const std::string before = sandbox.Spawn("sleep 999");
  sandbox.Sh("echo old > f");
  const Snapshot snapshot = sandbox.Save();
  EXPECT_GT(snapshot.stored_bytes(), 0);
  EXPECT_GT(snapshot.paused_ms(), 0);
  sandbox.Sh("echo new > f");
  sandbox.Fetch("DELETE", before);
  for (int i = 0; i < 10; ++i) ASSERT_EQ(sandbox.Fetch("GET", "/files?path=f"), "new\n");
  EXPECT_EQ(sandbox.RollBack(snapshot.id()).state(), Sandbox::RUNNING);
  EXPECT_EQ(sandbox.Sh("cat f"), "old\n");
  EXPECT_TRUE(sandbox.Call<ProcessInfo>("GET", before).running());
  EXPECT_EQ(stack_.Http("POST", sandbox.path("/rollback"), R"({"snapshotId":"a_b"})").head.status,
            404);
}

TEST_F(Lifecycle, AForkHasItsOwnIdentityTokenAndRandomnessAndOutlivesItsSource) {
  const SandboxHandle source = Create(R"({"metadata": {"task": "a"}, "env": {"V": "kept"}})");
  source.Sh("echo shared > f");
  std::set<std::string> distinct = {source.Get().access_token()};
  const std::vector<SandboxHandle> forks = source.Fork(3);
  source.Fetch("DELETE", "");
  for (const SandboxHandle& fork : forks) {
    EXPECT_EQ(fork.Sh("echo $BULKHEAD_SANDBOX_ID >> f; cat f; echo $V"),
              "shared\n" + fork.id() + "\nkept\n");
    distinct.insert({fork.Get().access_token(), fork.Sh("od -An -tx8 -N8 /dev/urandom")});
    EXPECT_EQ(fork.Get().metadata().at("task"), "a");
  }
  EXPECT_EQ(distinct.size(), 7);
  forks[0].Pause();
  EXPECT_EQ(forks[0].Fork()[0].Sh("wc -l < f"), "2\n");
  EXPECT_EQ(forks[0].Get().state(), Sandbox::PAUSED);
}

TEST_F(Lifecycle, AnIdleSandboxPausesAndUseWakesItWithTheRightTime) {
  const SandboxHandle sandbox = Create(R"({"idleTimeoutMs": 1000})");
  EXPECT_EQ(sandbox.Sh("sleep 2; echo busy"), "busy\n");
  ASSERT_TRUE(Becomes(sandbox, Sandbox::PAUSED));
  Await(Sleep(2s));  // The length of the pause is the input here.
  const int64_t before = WallNow().time_since_epoch() / 1s;
  sandbox.Fetch("PUT", "/files?path=now");
  EXPECT_GE(sandbox.Call<FileInfo>("GET", "/files/stat?path=now").modified_at().seconds(),
            before - 1);

  sandbox.Update(R"({"wakeOnUse": false})");
  ASSERT_TRUE(Becomes(sandbox, Sandbox::PAUSED));
  EXPECT_THAT(ErrorOf([&] { sandbox.Sh("true"); }),
              AllOf(HasSubstr("409"), HasSubstr("resume it first")));
}

TEST_F(Lifecycle, ExpiryDeletesRunningAndPausedSandboxesAndEventsTellOfIt) {
  QueueClient client(stack_);
  std::map<std::string, std::vector<SandboxEvent::Type>> events;
  const auto subscription =
      client.nats().Subscribe("bulkhead.sandboxes.default.*", [&](const NatsMessage& message) {
        const auto event = FromJson<SandboxEvent>(message.data);
        EXPECT_EQ(event.sandbox().access_token(), "");
        events[event.sandbox().id()].push_back(event.type());
      });
  const SandboxHandle running = Create(R"({"ttlMs": 1500})");
  const SandboxHandle paused = Create();
  paused.Pause();
  paused.Update(R"({"ttlMs": 1})");
  EXPECT_TRUE(Eventually(
      [&] { return events[running.id()].size() == 2 && events[paused.id()].size() == 4; }));
  EXPECT_THAT(events[running.id()], ElementsAre(SandboxEvent::CREATED, SandboxEvent::DELETED));
  EXPECT_THAT(events[paused.id()], ElementsAre(SandboxEvent::CREATED, SandboxEvent::PAUSED,
                                               SandboxEvent::UPDATED, SandboxEvent::DELETED));
  EXPECT_EQ(stack_.Http("GET", paused.path()).head.status, 404);
  EXPECT_THAT(stack_.Vmms(), IsEmpty());
}

TEST_F(Lifecycle, CreationIsIdempotentAndListsFilterAndPageWithinATenant) {
  const char* spec = R"({"idempotencyKey": "k", "metadata": {"team": "a & b"}})";
  const SandboxHandle first = Create(spec);
  EXPECT_EQ(Create(spec).id(), first.id());
  EXPECT_THAT(ErrorOf([&] { Create(R"({"idempotencyKey": "k"})"); }), HasSubstr("409"));
  EXPECT_THAT(ErrorOf([&] { Create(R"({"template": "x"})"); }), HasSubstr("available: base"));
  const SandboxHandle second = Create(R"({"metadata": {"team": "a & b"}})");
  Create(R"({"metadata": {"team": "c"}})");

  const std::string query = "/v1/sandboxes?limit=1&metadata.team=a%20%26%20b&pageToken=";
  const auto one = FromJson<SandboxList>(stack_.Http("GET", query).body);
  const auto two = FromJson<SandboxList>(stack_.Http("GET", query + one.next_page_token()).body);
  EXPECT_THAT((std::array{one.sandboxes(0).id(), two.sandboxes(0).id()}),
              testing::UnorderedElementsAre(first.id(), second.id()));
  EXPECT_EQ(two.next_page_token(), "");

  const std::string key = NewKey("other");
  const std::string snapshot = first.Save().id();
  EXPECT_EQ(stack_.Http("GET", first.path(), "", key).head.status, 404);
  EXPECT_EQ(stack_.Http("POST", first.path("/exec"), ToJson(Bash("true")), key).head.status, 404);
  EXPECT_EQ(stack_.Http("POST", "/v1/sandboxes", R"({"snapshotId":")" + snapshot + "\"}", key)
                .head.status,
            404);
}

TEST_F(Lifecycle, AJobRunsInASandboxOrInACopyOfASnapshot) {
  const SandboxHandle sandbox = Create();
  sandbox.Sh("echo 'value = 1' > main.py");
  JobSpec spec =
      Python("import main; print(main.value); open('main.py', 'a').write('value += 1\\n')");
  spec.set_snapshot_id(sandbox.Save().id());
  for (int i = 0; i < 2; ++i) EXPECT_EQ(stack_.Run(spec).stdout(), "1\n");

  JobSpec inside = Python(spec.code());
  inside.set_sandbox_id(sandbox.id());
  EXPECT_EQ(stack_.Run(inside).stdout(), "1\n");
  sandbox.Pause();
  EXPECT_EQ(stack_.Run(inside).stdout(), "2\n");
  EXPECT_THAT(sandbox.Sh("ls -A"), Not(HasSubstr("bulkhead")));

  sandbox.Fetch("DELETE", "");
  EXPECT_THAT(stack_.Run(inside).error(), HasSubstr("there is no sandbox"));
  EXPECT_EQ(stack_.Run(spec).stdout(), "1\n");
  EXPECT_EQ(stack_.Http("DELETE", "/v1/snapshots/" + spec.snapshot_id()).head.status, 200);
  EXPECT_EQ(stack_.Run(spec).outcome(), Result::REJECTED);
}

TEST_F(Lifecycle, ConcurrentRequestsEachGetADefinedAnswer) {
  const SandboxHandle sandbox = Create();
  sandbox.Sh("echo state > f");
  const auto at_once = [&](const std::vector<std::string>& actions) {
    std::vector<std::optional<HttpClient::Reply>> replies(actions.size());
    std::vector<Task<>> requests;
    requests.reserve(actions.size());
    for (size_t i = 0; i < actions.size(); ++i) {
      requests.push_back(StoreResult(
          stack_.Request(actions[i].empty() ? "DELETE" : "POST", sandbox.path(actions[i])),
          replies[i]));
    }
    Await(All(std::move(requests)));
    return replies;
  };
  for (const auto& reply : at_once(
           {"/pause", "/resume", "/fork", "/pause", "/snapshots", "/resume", "/fork", "/pause"})) {
    EXPECT_EQ(reply->head.status, 200) << reply->body;
  }
  for (const auto& reply : at_once({"/resume", "/fork", "/pause", "", "/fork", "/resume", ""})) {
    EXPECT_THAT(reply->head.status, testing::AnyOf(200, 404)) << reply->body;
  }
  EXPECT_EQ(stack_.Http("GET", sandbox.path()).head.status, 404);
  const auto forks = FromJson<SandboxList>(stack_.Http("GET", "/v1/sandboxes").body);
  for (const Sandbox& fork : forks.sandboxes())
    EXPECT_EQ(SandboxHandle(stack_, fork.id()).Sh("cat f"), "state\n");
  EXPECT_TRUE(
      Eventually([&] { return std::cmp_equal(stack_.Vmms().size(), forks.sandboxes_size()); }));
}

TEST_F(Lifecycle, SnapshotsAreListedWholeInPagesAndByName) {
  const SandboxHandle sandbox = Create();
  sandbox.Pause();
  std::vector<std::string> ids;
  for (const char* name : {"a&b", "gone", "other", "a&b"})
    ids.push_back(
        sandbox.Call<Snapshot>("POST", "/snapshots", Format(R"({{"name": "{}"}})", name)).id());
  stack_.Http("DELETE", "/v1/snapshots/" + ids[1]);

  const auto listed = [&](const std::string& query, int most_to_a_page) {
    std::vector<std::string> manual;
    SnapshotList page;
    do {
      const std::string token = page.next_page_token();
      const std::string target =
          "/v1/snapshots?" + query + (token.empty() ? "" : "&pageToken=" + PercentEncode(token));
      page = FromJson<SnapshotList>(stack_.Http("GET", target).body);
      EXPECT_LE(page.snapshots_size(), most_to_a_page);
      for (const Snapshot& snapshot : page.snapshots()) {
        if (snapshot.kind() == Snapshot::MANUAL) manual.push_back(snapshot.id());
      }
    } while (!page.next_page_token().empty());
    return manual;
  };
  EXPECT_THAT(listed("", INT_MAX), ElementsAre(ids[0], ids[2], ids[3]));
  EXPECT_THAT(listed("limit=2", 2), ElementsAre(ids[0], ids[2], ids[3]));
  EXPECT_THAT(listed("limit=1&name=a%26b", 1), ElementsAre(ids[3], ids[0]));
  EXPECT_THAT(listed("name=gone", 0), ElementsAre());
  for (const std::string bad : {"name=", "pageToken=x", "limit=-1"})
    EXPECT_EQ(stack_.Http("GET", "/v1/snapshots?" + bad).head.status, 400) << bad;
}

TEST_F(Lifecycle, HistoryAndDiffShowWhatHappened) {
  const std::string id(Trim(stack_.Cli({"sandbox", "create"}).out));
  const SandboxHandle sandbox(stack_, id);
  sandbox.Sh("mkdir d; touch same edited removed d/inner");
  const std::string snapshot(Trim(stack_.Cli({"sandbox", "snapshot", id, "--name", "before"}).out));
  sandbox.Sh("echo x > edited; rm -r removed d .bashrc; touch 'new é'; echo x >> .profile");
  sandbox.Sh("sudo sh -c 'rm -r /etc/skel && mkdir /etc/skel && touch /etc/skel/.profile'");
  const std::string fork(Trim(stack_.Cli({"sandbox", "fork", id}).out));
  const char* changes =
      "removed   /etc/skel/.bash_logout\nremoved   /etc/skel/.bashrc\nmodified  "
      "/etc/skel/.profile\n"
      "removed   /home/user/.bashrc\nmodified  /home/user/.profile\nremoved   /home/user/d\n"
      "removed   /home/user/d/inner\nmodified  /home/user/edited\nadded     /home/user/new é\n"
      "removed   /home/user/removed\n";
  EXPECT_EQ(stack_.Cli({"sandbox", "diff", id}).out, changes);
  EXPECT_EQ(stack_.Cli({"sandbox", "pause", id}).out, id + " PAUSED\n");
  EXPECT_EQ(stack_.Cli({"sandbox", "diff", id, snapshot}).out, changes);
  EXPECT_EQ(stack_.Cli({"sandbox", "rollback", id, snapshot}).out, id + " PAUSED\n");
  EXPECT_THAT(stack_.Cli({"sandbox", "history", id}).out,
              testing::MatchesRegex(Format("○ {} +manual.*before\n├─○ .* fork .*\n│ ├─○ {}_.* "
                                           "origin .*\n│ ○ .* pause .*\n● .* rollback .*\n",
                                           snapshot, fork)));
}

}  // namespace
}  // namespace bulkhead
