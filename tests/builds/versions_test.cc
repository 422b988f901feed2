// Rebuilds, failures, and what becomes of jobs and sandboxes meanwhile.
#include <csignal>

#include "tests/builds/build_test.h"

namespace bulkhead {
namespace {

class Versions : public BuildTest {
 protected:
  Versions() : BuildTest({.slots = 1}) { MakeBusyboxImage(); }

  // Ready slots, by version.
  std::map<std::string, uint32_t> Slots(const std::string& name) {
    std::map<std::string, uint32_t> slots;
    const PoolStatus pool = stack_.Pool();
    for (const TemplateStatus& each : pool.templates()) {
      if (each.name() == name && each.ready() > 0) slots[each.version()] = each.ready();
    }
    return slots;
  }

  std::string Latest(const std::string& name) {
    return FromJson<Template>(stack_.Http("GET", "/v1/templates/" + name + ":latest").body)
        .versions(0)
        .version();
  }
};

TEST_F(Versions, ARebuildRunsOnlyWhatChangedAndDisturbsNothingThatRuns) {
  // Each step tells the origin that it runs.
  const std::string beginning =
      "FROM oci:layout\nRUN wget -qO one http://api.test/one\nCOPY note .\nRUN wget -qO two "
      "http://api.test/two\n";
  const auto ending = [](std::string_view word) {
    return Format("RUN wget -qO- http://api.test/last && echo {} >which\n", word);
  };
  Write("note", "noted\n");
  Write("Dockerfile", beginning + ending("old"));
  Build({"app"});
  const std::string old_version = Latest("app");
  EXPECT_EQ(FromJson<SnapshotList>(stack_.Http("GET", "/v1/snapshots").body).snapshots_size(), 0);
  const auto sandbox = SandboxHandle::Create(stack_, R"({"template": "app"})");
  sandbox.Exec(Shell("", "echo mine >own"));
  sandbox.Pause();

  Write("Dockerfile", beginning + "RUN echo about to fail; echo for good >&2; exit 3");
  const ProcessOutput failed = TryBuild({"app"});
  EXPECT_EQ(failed.status.code, 1);
  EXPECT_THAT(failed.err,
              HasSubstr("Dockerfile line 5: it exited with 3:\nabout to fail\nfor good"));
  EXPECT_EQ(Latest("app"), old_version);

  Write("Dockerfile", beginning + ending("new"));
  Write("unrelated", "");
  Process rebuild(stack_.CliCommand({"template", "build", "app"}));
  std::string seen;
  while (!rebuild.exited()) {
    seen += Output(Shell("app", "cat which"));
    Await(Sleep(500ms));
  }
  ASSERT_TRUE(Await(rebuild.Wait()).ok());
  seen += Output(Shell("app", "cat which"));
  EXPECT_THAT(seen, testing::MatchesRegex("(old\n)+(new\n)+"));
  EXPECT_EQ(Fetches("/one"), 1);
  EXPECT_EQ(Fetches("/two"), 1);
  EXPECT_EQ(Fetches("/last"), 2);

  const std::string new_version = Latest("app");
  EXPECT_TRUE(Eventually(
      [&] { return Slots("app") == std::map<std::string, uint32_t>{{new_version, 1}}; }));
  EXPECT_TRUE(stack_.Run(Shell("app", "true")).timings().pool_hit());
  EXPECT_EQ(Output(Shell("app@" + old_version.substr(0, 12), "cat which one note")),
            "old\nhellonoted\n");
  EXPECT_THAT(Build({"app"}), HasSubstr(">which (cached)"));
  EXPECT_EQ(Latest("app"), new_version);

  // On a worker that has nothing of the template, which itself is gone.
  EXPECT_TRUE(stack_.Cli({"template", "rm", "app"}).status.ok());
  EXPECT_THAT(stack_.Cli({"template", "list"}).out, Not(HasSubstr("app")));
  stack_.Stop(SIGTERM);
  RemoveTree(stack_.data_folder() / "workers");
  stack_.Start();
  EXPECT_EQ(sandbox.Exec(Shell("", "cat which own")).stdout(), "old\nmine\n");
  EXPECT_EQ(sandbox.Get().template_version(), old_version);
  EXPECT_EQ(Output(Shell("app@" + new_version, "cat which")), "new\n");
}

class StartCommand : public BuildTest {
 protected:
  StartCommand() : BuildTest({.slots = 1, .imprints = true}) { MakeBusyboxImage(); }
};

TEST_F(StartCommand, RunsInEveryVmAndABuildOnItGoesOn) {
  Write("Dockerfile",
        "FROM oci:layout\nRUN od -An -N8 -tx8 /dev/urandom >built; rm kept\nUSER 1234\n"
        "CMD sleep 2; od -An -N8 -tx8 /dev/urandom >/tmp/started; exec httpd -f -p 8000 -h /tmp");
  Build({"web", "--ready", "wget -qO- localhost:8000/started"});
  const JobSpec fetch = Shell("web", "wget -qO- localhost:8000/started");
  const std::string started = Output(fetch);
  EXPECT_EQ(started.size(), 18);
  EXPECT_EQ(Output(fetch), started);

  // The working folder is root's, and takes the job's files all the same.
  JobSpec with_file = Shell("web", "id -u; stat -c %u in/put");
  AddFile(with_file, "in/put", "");
  EXPECT_EQ(Output(with_file), "1234\n1234\n");

  Write("Dockerfile", "FROM web\nUSER root\nCOPY --chown=7 --chmod=600 Dockerfile /tmp\nCMD []");
  Build({"child"});
  EXPECT_EQ(Output(Shell("child", "cat built; ls; stat -c '%u %g %a' /tmp/Dockerfile; ls /tmp")),
            Output(Shell("web", "cat built")) + "built\n7 7 600\nDockerfile\n");

  const ProcessOutput dead =
      TryBuild({"child", "--from", "child", "--start", "echo no port; exit 9", "--ready", "false"});
  EXPECT_THAT(dead.err, HasSubstr("the start command exited with 9:\nno port"));
  EXPECT_EQ(Output(Shell("child", "ls")), "built\n");
}

TEST_F(Versions, ABuildOutlastsItsWorkerAndCanBeCancelled) {
  Write("Dockerfile",
        "FROM base\nRUN curl -s http://api.test/one\nRUN until curl -sf http://api.test/go; do "
        "sleep 1; done");
  bool open = false;
  origin_.handler = [&](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    const std::string response = MockOrigin::Response("", "", open ? 200 : 404);
    co_await peer.stream.Write(response);
  };
  Process interrupted(stack_.CliCommand({"template", "build", "slow"}));
  ASSERT_TRUE(Eventually([&] { return Fetches("/go") > 0; }, 2min));
  interrupted.Kill(SIGINT);
  EXPECT_EQ(Await(interrupted.Wait()).code, 128 + SIGINT);
  EXPECT_TRUE(
      Eventually([&] { return stack_.Logs().find("state=CANCELLED") != std::string::npos; }));

  const size_t before = Fetches("/go");
  Process build(stack_.CliCommand({"template", "build", "slow"}));
  ASSERT_TRUE(Eventually([&] { return Fetches("/go") > before; }, 2min));
  kill(stack_.Members().at("worker-1").pid, SIGKILL);
  open = true;
  EXPECT_TRUE(Await(build.Wait()).ok());
  EXPECT_EQ(Fetches("/one"), 1);
  EXPECT_EQ(Output(Shell("slow", "echo built")), "built\n");
}

TEST_F(Versions, WhatCannotBeBuiltIsRefusedAtOnce) {
  const auto refusal = [&](const std::string& name, const std::string& spec) {
    const HttpClient::Reply reply = stack_.Http("POST", "/v1/templates/" + name + "/builds", spec);
    EXPECT_EQ(reply.head.status, 400) << spec;
    return reply.body;
  };
  EXPECT_THAT(refusal("base", R"({"apt": ["a"]})"), HasSubstr("built in"));
  EXPECT_THAT(refusal("a.b", R"({"apt": ["a"]})"), HasSubstr("invalid template name"));
  EXPECT_THAT(refusal("a", "{}"), HasSubstr("a build needs"));
  EXPECT_THAT(refusal("a", R"({"dockerfile": "FROM base\nVOLUMES /x"})"), HasSubstr("line 2"));
  EXPECT_THAT(refusal("a", R"({"dockerfile": "FROM base\nCOPY a b", "context": "absent"})"),
              HasSubstr("no upload"));
  EXPECT_THAT(stack_.Http("GET", "/v1/builds").body, testing::Not(HasSubstr("UNSPECIFIED")));
  EXPECT_THAT(stack_.Http("PUT", "/v1/uploads/" + std::string(64, '0'), "x").body,
              HasSubstr("its SHA-256"));
  EXPECT_THAT(TryBuild({"a", "--from", "base", "--memory", "976G"}).err,
              HasSubstr("worker.memory_mib"));
  EXPECT_THAT(stack_.Cli({"template", "rm", "data"}).err, HasSubstr("built in"));
  EXPECT_THAT(stack_.Cli({"run", "--template", "a", "-c", "0"}).err,
              HasSubstr("available: base, code-interpreter-v1, data, dev"));
}

}  // namespace
}  // namespace bulkhead
