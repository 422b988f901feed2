// The REST API: jobs, bad input, keys and tenants.
#include <csignal>
#include <set>

#include "base/bytes.h"
#include "base/http/events.h"
#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

using Rest = StackTest;

TEST_F(Rest, AnswersWithEveryFieldOfTheContract) {
  const auto reply =
      stack_.Http("POST", "/v1/jobs?wait=60", R"({"language":"python","code":"pass"})");
  EXPECT_EQ(reply.head.status, 200);
  for (const char* field : {R"("state":"FINISHED")", R"("attempts":1)", R"("outcome":"EXITED")",
                            R"("exitCode":0)", R"("stdout":"")", R"("stderr":"")",
                            R"("truncated":false)", R"("files":[])", R"("timings":{)"}) {
    EXPECT_THAT(reply.body, HasSubstr(field));
  }
  EXPECT_EQ(stack_.Http("POST", "/v1/jobs?wait=0.1", ToJson(Bash("sleep 30"))).head.status, 202);
}

TEST_F(Rest, TenSubmissionsOfOneKeyAreOneJobAndOtherCodeIsAConflict) {
  JobSpec spec = Python("import os; print(os.urandom(8).hex())");
  spec.set_idempotency_key("k7");
  std::vector<std::optional<HttpClient::Reply>> replies(10);
  std::vector<Task<>> requests;
  requests.reserve(replies.size());
  for (auto& reply : replies) {
    requests.push_back(
        StoreResult(stack_.Request("POST", "/v1/jobs?wait=60", ToJson(spec)), reply));
  }
  Await(All(std::move(requests)));
  for (const auto& reply : replies) EXPECT_EQ(reply->body, replies[0]->body);
  EXPECT_EQ(FromJson<Job>(replies[0]->body).attempts(), 1);
  EXPECT_EQ(FromJson<JobList>(stack_.Http("GET", "/v1/jobs").body).jobs_size(), 1);

  spec.set_code("print('other')");
  EXPECT_EQ(stack_.Http("POST", "/v1/jobs", ToJson(spec)).head.status, 409);
}

TEST_F(Rest, RefusesBadRequestsNamingTheCause) {
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {R"({"language":)", 400, "malformed JSON"},
      {"", 400, "malformed JSON"},
      {R"({"language":"python","cod":"1"})", 400, R"(unknown field "cod")"},
      {R"({"language":"pyhton","code":"1"})", 400,
       R"(unknown language "pyhton"; available: bash, c, cpp, go)"},
      {R"({"command":["ls"],"template":"x"})", 400, R"(unknown template "x"; available: base)"},
      {R"({"command":["ls"],"id":"a.>"})", 400, "invalid job id"},
      {R"({"env":)" + std::string(100'000, '['), 400, "more than 64 levels"},
      {R"({"code":")" + std::string(64_MiB, 'x') + R"("})", 413, "64 MiB"}};
  for (const auto& [body, status, cause] : cases) {
    const auto reply = stack_.Http("POST", "/v1/jobs", body);
    EXPECT_EQ(reply.head.status, status) << cause;
    EXPECT_THAT(FromJson<ErrorReply>(reply.body).error().message(), HasSubstr(cause));
  }
  EXPECT_EQ(stack_.Http("POST", "/v1/jobs?wait=soon", ToJson(Bash("true"))).head.status, 400);
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs/absent").head.status, 404);
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs/%3E").head.status, 404);
  EXPECT_EQ(stack_.Http("PUT", "/v1/jobs").head.status, 405);
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs", "", "").head.status, 401);
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs", "", "bh_*_x").head.status, 401);
  EXPECT_EQ(FromJson<JobList>(stack_.Http("GET", "/v1/jobs").body).jobs_size(), 0);
}

TEST_F(Rest, StreamsOutputWhileTheJobRunsAndResumesByEventId) {
  const std::string id = StartAndAwaitOutput(Bash("echo first; sleep 100"));
  EXPECT_EQ(stack_.Get(id).state(), Job::RUNNING);
  stack_.Http("POST", "/v1/jobs/" + id + "/cancel");

  RequestHead request{"GET", "/v1/jobs/" + id + "/logs"};
  request.headers.Add("Authorization", "Bearer " + stack_.variable("BULKHEAD_API_KEY"));
  request.headers.Add("Last-Event-ID", "1-2-0");
  HttpClient client(Url::Parse(stack_.variable("BULKHEAD_URL"), "http", 80).endpoint);
  ServerEventDecoder events;
  events.Feed(Await(client.Fetch(request)).body);
  EXPECT_EQ(events.Next(), (ServerEvent{"stdout", R"({"text":"rst\n"})", "1-6-0"}));
  EXPECT_EQ(FromJson<Job>(events.Next().value().data).result().outcome(), Result::CANCELLED);
  EXPECT_EQ(stack_.Get(id).result().stdout(), "first\n");
}

TEST_F(Rest, ListsJobsInPagesAndByState) {
  std::set<std::string> ids;
  for (int i = 0; i < 5; ++i)
    ids.insert(stack_.Get(stack_.Submit(Python("print(1)")).id(), 60).id());
  const std::string running = stack_.Submit(Bash("sleep 100")).id();
  ASSERT_TRUE(Reaches(running, Job::RUNNING));

  std::multiset<std::string> listed;
  JobList page;
  do {
    page = FromJson<JobList>(
        stack_.Http("GET", "/v1/jobs?state=FINISHED&limit=2&pageToken=" + page.next_page_token())
            .body);
    EXPECT_LE(page.jobs_size(), 2);
    for (const Job& job : page.jobs()) listed.insert(job.id());
  } while (!page.next_page_token().empty());
  EXPECT_THAT(listed, testing::ElementsAreArray(ids));
  EXPECT_EQ(FromJson<JobList>(stack_.Http("GET", "/v1/jobs").body).jobs(0).id(), running);
}

TEST_F(Rest, ATenantSeesOnlyItsOwnJobsAndCannotManageKeys) {
  const std::string key = NewKey("acme");
  JobSpec spec = Python("print('ours')");
  spec.set_idempotency_key("shared");
  const std::string ours = stack_.Submit(spec).id();
  for (const char* path : {"", "/logs"}) {
    EXPECT_EQ(stack_.Http("GET", "/v1/jobs/" + ours + path, "", key).head.status, 404);
  }
  EXPECT_EQ(stack_.Http("POST", "/v1/jobs/" + ours + "/cancel", "", key).head.status, 404);
  EXPECT_EQ(FromJson<JobList>(stack_.Http("GET", "/v1/jobs", "", key).body).jobs_size(), 0);
  EXPECT_EQ(stack_.Http("POST", "/v1/keys", "{}", key).head.status, 403);
  EXPECT_EQ(stack_.Http("GET", "/v1/keys", "", key).head.status, 403);
  EXPECT_THAT(stack_.Http("GET", "/v1/pool", "", key).body, Not(HasSubstr("default")));

  spec.set_code("print('theirs')");
  EXPECT_EQ(stack_.Get(stack_.Submit(spec, key).id(), 60, key).result().stdout(), "theirs\n");
  EXPECT_EQ(stack_.Get(ours, 60).result().stdout(), "ours\n");
}

TEST_F(Rest, AKeyIsStoredOnlyHashedAndStopsWorkingWhenRevoked) {
  const std::string key = NewKey("acme");
  const std::string id(Split(key, '_').at(1));
  const std::string secret(Split(key, '_').at(2));
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs", "", key).head.status, 200);
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs", "", key + "0").head.status, 401);
  EXPECT_THAT(stack_.Cli({"key", "list"}).out, AllOf(HasSubstr(id), Not(HasSubstr(secret))));

  std::string stored = stack_.Logs();
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(stack_.data_folder() / "jetstream")) {
    if (file.is_regular_file()) stored += ReadFile(file);
  }
  EXPECT_NE(stored.find("records.keys." + id), stored.npos);
  EXPECT_EQ(stored.find(secret), stored.npos);

  EXPECT_TRUE(stack_.Cli({"key", "revoke", id}).status.ok());
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs", "", key).head.status, 401);
  EXPECT_THAT(stack_.Cli({"key", "list"}).out, Not(HasSubstr(id)));
}

TEST_F(Rest, EveryRoleServesMetricsHealthAndReadinessAndLogsNameTheJob) {
  const std::string id = stack_.Get(stack_.Submit(Python("pass")).id(), 60).id();
  for (const auto& [role, metric] :
       {std::pair{"api", "bulkhead_rest_submissions_total 1"},
        {"dispatcher-1", R"(bulkhead_jobs_finished_total{outcome="EXITED",tenant="default"} 1)"},
        {"worker-1", R"(bulkhead_job_phase_seconds_count{phase="run"} 1)"}}) {
    EXPECT_TRUE(Eventually([&] { return stack_.Metrics(role).find(metric) != std::string::npos; }))
        << metric;
    EXPECT_EQ(stack_.Monitor(role, "/healthz").head.status, 200);
    EXPECT_EQ(stack_.Monitor(role, "/readyz").head.status, 200);
  }
  EXPECT_THAT(stack_.Logs(), HasSubstr("job=" + id));

  // The api's own port tells only an admin what tenants are doing.
  EXPECT_THAT(stack_.Http("GET", "/metrics").body, HasSubstr("bulkhead_rest_submissions_total 1"));
  for (const std::string& key : {std::string(), NewKey("acme")}) {
    EXPECT_THAT(stack_.Http("GET", "/metrics", "", key).body,
                AllOf(HasSubstr("bulkhead_start_time_seconds"), Not(HasSubstr("_total"))));
  }

  const pid_t redis = stack_.Members().at("redis").pid;
  kill(redis, SIGSTOP);
  EXPECT_TRUE(Eventually([&] { return stack_.Monitor("worker-1", "/readyz").head.status == 503; }));
  kill(redis, SIGCONT);
  EXPECT_TRUE(Eventually([&] { return stack_.Monitor("worker-1", "/readyz").head.status == 200; }));
}

}  // namespace
}  // namespace bulkhead
