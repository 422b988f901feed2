// Acknowledged means kept: whatever dies, an accepted job gets exactly one result.
#include <csignal>

#include "base/clients/redis.h"
#include "cli/stack/data_folder.h"
#include "cli/stack/servers.h"
#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

class Crash : public StackTest {
 protected:
  Crash() : StackTest({.arguments = {"--pool", "2", "--workers", "2", "--dispatchers", "2"}}) {}

  void Kill(const std::string& name) {
    const pid_t pid = stack_.Members().at(name).pid;
    ASSERT_EQ(kill(pid, SIGKILL), 0);
    ASSERT_TRUE(Eventually([&] { return stack_.Members().at(name).pid != pid; }));
  }

  void KillBoth(const std::string& role) {
    Kill(role + "-1");
    Kill(role + "-2");
  }

  void FlushRedis() {
    Redis redis(
        RedisUrl(FromJson<Installation>(ReadFile(stack_.data_folder() / "installation.json"))));
    ASSERT_EQ(Await(redis.Call({"FLUSHALL"})).text, "OK");
  }

  // Strikes twice while jobs are in flight, half of them from NATS. `./dev test --faults` has 200.
  void ExpectOneResultEach(const std::function<void()>& strike, bool workers_survive,
                           bool listener_survives = true) {
    const size_t count =
        ParseNumber<size_t>(CurrentEnvironment()["BULKHEAD_TEST_CRASH_JOBS"]).value_or(40);
    QueueClient client(stack_);
    for (size_t i = 0; i < count; ++i) {
      // A second run that was recorded or published would differ from the first.
      JobSpec spec = Python(Format("import os; print({}, os.urandom(8).hex())", i));
      spec.set_id(Format("job{}", i));
      i % 2 ? void(stack_.Submit(spec)) : void(client.Publish(ToJson(spec)));
    }
    for (const size_t finished : {count / 20, count * 3 / 10}) {
      ASSERT_TRUE(Eventually([&] { return client.results().size() >= finished; }, 120s));
      ASSERT_LT(client.results().size(), count);
      strike();
    }

    for (size_t i = 0; i < count; ++i) {
      const Job job = stack_.Get(Format("job{}", i), 120);
      ASSERT_THAT(job.result().stdout(), StartsWith(Format("{} ", i))) << ToJson(job);
      if (workers_survive) EXPECT_EQ(job.attempts(), 1);
      if (listener_survives) client.AwaitResult(job.id());
    }
    EXPECT_TRUE(Eventually([&] { return stack_.Pool().queues(0).unfinished() == 0; }));
    for (const auto& [subject, messages] : client.results()) {
      const std::string recorded = ToJson(stack_.Get(std::string(Split(subject, '.').back())));
      EXPECT_THAT(messages, testing::Each(recorded));
    }
    EXPECT_EQ(FromJson<JobList>(stack_.Http("GET", "/v1/jobs?limit=1000").body).jobs_size(), count);
    ExpectNoOrphan();
  }

  void ExpectNoOrphan() {
    stack_.AwaitFullPool();
    EXPECT_TRUE(Eventually([&] { return stack_.Vmms().size() == 2; })) << stack_.Vmms().size();
    stack_.Stop(SIGTERM);
    EXPECT_THAT(stack_.Vmms(), IsEmpty());
  }
};

TEST_F(Crash, OfAWorkerLosesNoJob) {
  ExpectOneResultEach([&] { Kill("worker-1"); }, /*workers_survive=*/false);
}

TEST_F(Crash, OfTheDispatchersLosesAndRerunsNoJob) {
  ExpectOneResultEach([&] { KillBoth("dispatcher"); }, /*workers_survive=*/true);
}

TEST_F(Crash, OfRedisLosesAndRerunsNoJob) {
  ExpectOneResultEach([&] { Kill("redis"); }, /*workers_survive=*/true);
}

TEST_F(Crash, OfRedissDataLosesAndRerunsNoJob) {
  ExpectOneResultEach([&] { FlushRedis(); }, /*workers_survive=*/true);
}

TEST_F(Crash, OfNatsLosesAndRerunsNoJob) {
  // The test's own subscription misses what is published before it has reconnected.
  ExpectOneResultEach([&] { Kill("nats"); }, /*workers_survive=*/true, /*listener_survives=*/false);
}

TEST_F(Crash, OfAWorkerRerunsOnlyJobsThatAreSafeToRepeat) {
  JobSpec with_egress = Bash("echo started; sleep 100");
  with_egress.mutable_egress()->add_allow()->set_host("api.test");
  JobSpec repeatable = with_egress;
  repeatable.set_max_attempts(2);
  const std::string once = StartAndAwaitOutput(with_egress);
  const std::string twice = StartAndAwaitOutput(repeatable);
  const std::string plain = StartAndAwaitOutput(Bash("echo started; sleep 100"));
  const auto runs_attempt = [&](const std::string& id, uint32_t attempt) {
    return Eventually([&] { return stack_.Get(id).attempts() == attempt; }) &&
           Reaches(id, Job::RUNNING);
  };
  // Together, so that no job moves from one to the other in between.
  const auto kill_workers = [&] {
    const auto members = stack_.Members();
    for (const char* name : {"worker-1", "worker-2"}) kill(members.at(name).pid, SIGKILL);
  };

  kill_workers();
  EXPECT_EQ(stack_.Get(once, 60).result().outcome(), Result::LOST);
  ASSERT_TRUE(runs_attempt(twice, 2) && runs_attempt(plain, 2));
  kill_workers();
  EXPECT_EQ(stack_.Get(twice, 60).result().outcome(), Result::LOST);
  EXPECT_TRUE(runs_attempt(plain, 3));
}

TEST_F(Crash, OfAVmmRerunsItsJob) {
  const std::string id = StartAndAwaitOutput(Bash("echo started; sleep 3"));
  for (const pid_t vmm : stack_.Vmms()) kill(vmm, SIGKILL);
  const Job job = stack_.Get(id, 60);
  EXPECT_EQ(job.result().outcome(), Result::EXITED);
  EXPECT_GE(job.attempts(), 2);
}

TEST_F(Crash, AFrozenWorkerLosesItsJobAndKillsItOnWaking) {
  const std::string id = StartAndAwaitOutput(WithTimeout(Bash("echo started; sleep 200"), 200s));
  const PoolStatus pool = stack_.Pool();
  const pid_t frozen =
      stack_.Members().at(pool.workers(pool.workers(0).running() ? 0 : 1).name()).pid;
  kill(frozen, SIGSTOP);
  EXPECT_TRUE(Eventually([&] { return stack_.Get(id).attempts() == 2; }));
  kill(frozen, SIGCONT);
  stack_.Cli({"cancel", id});
  EXPECT_EQ(stack_.Get(id, 60).attempts(), 2);
  EXPECT_TRUE(Eventually([&] { return stack_.Pool().workers_size() == 2; }));
  ExpectNoOrphan();
}

TEST_F(Crash, OfTheApiDoesNotEndALogFollower) {
  const std::string id = StartAndAwaitOutput(Bash("echo one; sleep 4; echo two"));
  Pipe output;
  Command command = stack_.CliCommand({"logs", "--follow", id});
  command.fds[1] = output.writer.get();
  const Process follower(command);
  output.writer = Fd();
  FdStream lines(std::move(output.reader));
  EXPECT_EQ(Await(lines.Read()), "one\n");
  Kill("api");
  EXPECT_EQ(Await(ReadToEnd(lines, 100)), "two\n");
}

TEST_F(Crash, OfTheWholeStackLeavesNoProcessAndLosesNoJob) {
  const std::string finished = stack_.Get(stack_.Submit(Python("print('kept')")).id(), 60).id();
  const std::string running = StartAndAwaitOutput(Bash("echo started; sleep 2"));
  const std::string credentials = stack_.variable("BULKHEAD_API_KEY") + stack_.variable("NATS_URL");
  const auto members = stack_.Members();
  stack_.Stop(SIGKILL);
  EXPECT_TRUE(Eventually([&] {
    const auto alive = [](const auto& member) {
      return !ProcessStatus(member.second.pid, "VmRSS").empty();
    };
    return stack_.Vmms().empty() && std::ranges::none_of(members, alive);
  }));

  stack_.Start();
  EXPECT_EQ(stack_.variable("BULKHEAD_API_KEY") + stack_.variable("NATS_URL"), credentials);
  EXPECT_EQ(stack_.Get(finished).result().stdout(), "kept\n");
  EXPECT_EQ(stack_.Get(running, 60).result().outcome(), Result::EXITED);
}

}  // namespace
}  // namespace bulkhead
