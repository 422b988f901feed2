// Many jobs in one request.
#include <csignal>

#include "base/text/base64.h"
#include "schemas/batch.pb.h"
#include "tests/egress/egress_test.h"
#include "tests/grading/shared_stack.h"

namespace bulkhead {
namespace {

// Each job prints its place, and a file that they all share.
BatchSpec Counting(size_t jobs) {
  BatchSpec batch;
  *batch.mutable_defaults() = Python("print(input(), open('shared').read(2))");
  AddFile(*batch.mutable_defaults(), "shared", "ok" + std::string(10_KiB, '.'));
  for (size_t i = 0; i < jobs; ++i) batch.add_jobs()->set_stdin(std::to_string(i));
  return batch;
}

Batch Post(RunningStack& stack, const BatchSpec& batch, const std::string& query = {}) {
  return FromJson<Batch>(stack.Http("POST", "/v1/batches" + query, ToJson(batch)).body);
}

std::vector<Job> JobsIn(std::string_view lines) {
  std::vector<Job> jobs;
  for (const std::string_view line : Split(Trim(lines), '\n')) jobs.push_back(FromJson<Job>(line));
  return jobs;
}

using Batches = SharedStackTest;

TEST_F(Batches, GiveResultsInOrderFromAnyOffset) {
  BatchSpec spec = Counting(12);
  spec.mutable_jobs(0)->set_code("import time; time.sleep(1); print('x' * 500_000); exit(1)");
  spec.mutable_jobs(5)->set_id("chosen");
  const Batch batch = Post(stack_, spec);
  EXPECT_EQ(batch.total(), 12);
  EXPECT_EQ(stack_.Get(batch.id() + "-11", 120).result().stdout(), "11 ok\n");

  const std::string path = "/v1/batches/" + batch.id();
  const std::vector<Job> jobs = JobsIn(stack_.Http("GET", path + "/results").body);
  ASSERT_EQ(jobs.size(), 12);
  EXPECT_EQ(jobs[0].result().stdout().size(), 500'001);
  for (int i = 1; i < 12; ++i) EXPECT_EQ(jobs[i].result().stdout(), Format("{} ok\n", i));
  EXPECT_EQ(stack_.Http("GET", path + "/results?offset=5&limit=1").body,
            ToJson(stack_.Get("chosen")) + '\n');

  const auto ended = FromJson<Batch>(stack_.Http("GET", path + "?wait=60").body);
  EXPECT_EQ(ended.finished(), 12);
  EXPECT_EQ(ended.succeeded(), 11);
  const Job again =
      FromJson<Job>(stack_.Http("POST", "/v1/jobs/" + jobs[3].id() + "/rerun?wait=60").body);
  EXPECT_EQ(again.result().stdout(), "3 ok\n");

  const std::string other(Trim(stack_.Cli({"key", "create", "--tenant", "other"}).out));
  for (const std::string& target : {path, path + "/results", "/v1/jobs/" + jobs[3].id() + "/spec"})
    EXPECT_EQ(stack_.Http("GET", target, "", other).head.status, 404) << target;
}

TEST_F(Batches, TheSameKeyGivesTheSameBatchOrAConflict) {
  BatchSpec spec = Counting(2);
  spec.set_idempotency_key("twice");
  const Batch first = Post(stack_, spec, "?wait=120");
  EXPECT_EQ(first.state(), Job::FINISHED);
  EXPECT_EQ(ToJson(Post(stack_, spec)), ToJson(first));
  spec.mutable_jobs(1)->set_stdin("other");
  EXPECT_EQ(stack_.Http("POST", "/v1/batches", ToJson(spec)).head.status, 409);
}

TEST_F(Batches, ABadSpecIsNamedAndNothingIsQueued) {
  BatchSpec spec = Counting(3000);
  spec.set_id("bad");
  spec.mutable_jobs(7)->set_language("cobol");
  spec.mutable_jobs(2999)->set_template_("absent");
  const auto reply = stack_.Http("POST", "/v1/batches", ToJson(spec));
  EXPECT_EQ(reply.head.status, 400);
  EXPECT_THAT(reply.body, AllOf(HasSubstr("jobs[7]: unknown language"),
                                HasSubstr("jobs[2999]: unknown template")));
  for (const char* target : {"/v1/batches/bad", "/v1/jobs/bad-0"})
    EXPECT_EQ(stack_.Http("GET", target).head.status, 404);
  EXPECT_THAT(
      stack_.Cli({"submit", "--batch", "-"}, "{\"command\": [\"ls\"]}\n\n{\"language\": \"x\"}")
          .err,
      HasSubstr("line 3: unknown language"));
}

TEST_F(Batches, AHigherPriorityOvertakesOneAndACancelEndsIt) {
  BatchSpec spec = Counting(500);
  spec.mutable_defaults()->set_code("import time; time.sleep(1)");
  const Batch batch = Post(stack_, spec);
  stack_.Get(batch.id() + "-0", 60);
  JobSpec urgent = Python("print(1)");
  urgent.set_priority(Job::HIGH);
  const Job served = stack_.Get(stack_.Submit(urgent).id(), 120);
  EXPECT_TRUE(stack_.Cli({"batch", "cancel", batch.id()}).status.ok());

  const std::vector<Job> jobs = JobsIn(stack_.Cli({"batch", "results", batch.id()}).out);
  ASSERT_EQ(jobs.size(), 500);
  EXPECT_EQ(jobs.back().result().outcome(), Result::CANCELLED);
  const auto began_first = std::ranges::count_if(jobs, [&](const Job& job) {
    return job.has_started_at() &&
           FromTimestamp(job.started_at()) > FromTimestamp(served.submitted_at()) &&
           FromTimestamp(job.started_at()) < FromTimestamp(served.started_at());
  });
  // Those that had their places already. Without a priority it would wait behind 32.
  EXPECT_LE(began_first, 16);
}

// `./dev test --faults` has 10,000 jobs.
TEST(BatchUnderKills, OfEachRoleAndServerLosesNoJob) {
  const size_t count =
      ParseNumber<size_t>(CurrentEnvironment()["BULKHEAD_TEST_BATCH_JOBS"]).value_or(180);
  RunningStack stack({.arguments = {"--pool", "2"}});
  const std::string id = Post(stack, Counting(count)).id();
  const auto finished = [&] {
    std::optional<HttpClient::Reply> reply;
    Await(Failure(StoreResult(stack.Request("GET", "/v1/batches/" + id), reply)));
    return reply && reply->head.status == 200 ? FromJson<Batch>(reply->body).finished() : 0;
  };
  ProcessOutput results;
  TaskSet reader;
  reader.Spawn(
      [&]() -> Task<> { results = co_await Capture(stack.CliCommand({"batch", "results", id})); });
  size_t goal = 0;
  for (const char* name : {"api", "dispatcher-1", "worker-1", "redis", "nats"}) {
    goal += count / 10;
    ASSERT_TRUE(Eventually([&] { return finished() >= goal; }, 300s)) << stack.Logs();
    ASSERT_EQ(kill(stack.Members().at(name).pid, SIGKILL), 0);
  }
  Loop::Run(reader.Join());

  const std::vector<Job> jobs = JobsIn(results.out);
  ASSERT_EQ(jobs.size(), count) << results.err << stack.Logs();
  for (size_t i = 0; i < count; ++i) ASSERT_EQ(jobs[i].result().stdout(), Format("{} ok\n", i));
  EXPECT_EQ(FromJson<Batch>(stack.Http("GET", "/v1/batches/" + id + "?wait=60").body).succeeded(),
            count);
}

using BatchWebhook = EgressTest;

TEST_F(BatchWebhook, IsCalledOnceWhenAllHaveFinished) {
  SetSecret({"hook", "--host", "hooks.test", "--signs-webhooks"},
            "whsec_" + ToBase64(std::string(32, 'k')));
  BatchSpec spec = Counting(5);
  spec.mutable_webhook()->set_url("https://hooks.test/in");
  spec.mutable_webhook()->set_secret("hook");
  const std::string id = Post(stack_, spec).id();
  ASSERT_TRUE(
      Eventually([&] { return !origin_.requests.empty() && !origin_.requests[0].body.empty(); }));
  EXPECT_THAT(origin_.requests[0].body, AllOf(HasSubstr(id), HasSubstr(R"("succeeded":5)")));
  EXPECT_TRUE(Eventually([&] { return stack_.Pool().queues(0).unfinished() == 0; }));
  EXPECT_EQ(origin_.requests.size(), 1);
}

}  // namespace
}  // namespace bulkhead
