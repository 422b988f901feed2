// Jobs over NATS, and how the queue behaves under pressure.
#include <ranges>

#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

using Queue = StackTest;

JobSpec Named(const std::string& id, JobSpec spec) {
  spec.set_id(id);
  return spec;
}

TEST_F(Queue, AnswersInTheEncodingOfTheSpec) {
  QueueClient client(stack_);
  EXPECT_THAT(client.Publish("\n " + ToJson(Named("text", Python("print(1)")))),
              HasSubstr("\"seq\""));
  client.Publish(Named("binary", Python("print(2)")).SerializeAsString());
  EXPECT_EQ(FromJson<Job>(client.AwaitResult("text")).result().stdout(), "1\n");
  EXPECT_EQ(FromBinary<Job>(client.AwaitResult("binary")).result().stdout(), "2\n");
  EXPECT_EQ(stack_.Get("binary").result().stdout(), "2\n");
}

TEST_F(Queue, ARepeatedSubmissionRepeatsTheResultAndNotTheRun) {
  QueueClient client(stack_);
  const std::string spec = ToJson(Named("once", Python("import os; print(os.urandom(8))")));
  client.Publish(spec);
  const std::string first = client.AwaitResult("once");
  client.Publish(spec);
  EXPECT_EQ(client.AwaitResult("once", "default", 1), first);

  client.Publish(ToJson(Named("once", Python("print('other')"))));
  ASSERT_TRUE(Eventually([&] { return client.results().size() == 2; }));
  EXPECT_EQ(ToJson(stack_.Get("once")), first);
  EXPECT_THAT(stack_.Http("GET", "/v1/jobs").body, HasSubstr("submitted with another spec"));
}

TEST_F(Queue, BadMessagesAreRejectedAndBlockNothing) {
  QueueClient client(stack_);
  const std::vector<std::pair<std::string, std::string>> named = {
      {R"({"id":"m0","language":"cobol","code":"1"})", "unknown language"},
      {R"({"colour":1,"id":"m1"})", "unknown field"},
      {R"({"id":"m2","code":)", "malformed JSON"},
      {R"({"id":"m3","env":)" + std::string(100'000, '['), "more than 64 levels"}};
  for (const auto& [message, cause] : named) client.Publish(message);
  for (const char* nameless : {"", "not json", "\xff\xff\xff", R"({"id":"a.b c"})"})
    client.Publish(nameless);
  client.Publish(Named("m4", Bash("true")).SerializeAsString() + "\xf8\x07\x01");
  client.Publish(ToJson(Named("good", Python("print('ran')"))));

  EXPECT_EQ(FromJson<Job>(client.AwaitResult("good")).result().stdout(), "ran\n");
  for (size_t i = 0; i < named.size(); ++i) {
    const Result result = FromJson<Job>(client.AwaitResult(Format("m{}", i))).result();
    EXPECT_EQ(result.outcome(), Result::REJECTED);
    EXPECT_THAT(result.error(), HasSubstr(named[i].second));
  }
  EXPECT_THAT(FromBinary<Job>(client.AwaitResult("m4")).result().error(),
              HasSubstr("unknown field number 127"));
  EXPECT_EQ(client.results().size(), 10);
  EXPECT_TRUE(Eventually([&] { return stack_.Pool().queues(0).unfinished() == 0; }));
}

TEST_F(Queue, AResultTooLargeForAMessageIsMarkedAndWholeOverRest) {
  QueueClient client(stack_);
  client.Publish(ToJson(Named("fits", Python("print('x' * 500_000)"))));
  client.Publish(ToJson(Named("large", Python("print('x' * 2_000_000)"))));
  EXPECT_EQ(FromJson<Job>(client.AwaitResult("fits")).result().stdout().size(), 500'001);
  const Result published = FromJson<Job>(client.AwaitResult("large")).result();
  EXPECT_TRUE(published.output_omitted());
  EXPECT_EQ(published.outcome(), Result::EXITED);
  const Result whole = stack_.Get("large").result();
  EXPECT_EQ(whole.stdout().size(), 2'000'001);
  EXPECT_FALSE(whole.output_omitted());
}

TEST_F(Queue, TheClientsCredentialsCannotReadOrWriteRecords) {
  QueueClient client(stack_);
  for (const char* subject : {"$JS.API.STREAM.MSG.GET.bulkhead_keys", "_bulkhead.records.keys.x"}) {
    EXPECT_THAT(ErrorOf(client.nats().Request({.subject = subject, .data = "{}"}, 300ms)),
                StartsWith("TIMED_OUT"));
  }
  EXPECT_THAT(ReadFile(stack_.data_folder() / "logs/nats.log"), HasSubstr("Publish Violation"));
}

TEST_F(Queue, AJobOutlivesTheAcknowledgementDeadlineWithoutRerunning) {
  const Job job = stack_.Get(stack_.Submit(Bash("sleep 12; echo done")).id(), 120);
  EXPECT_EQ(job.result().stdout(), "done\n");
  EXPECT_EQ(job.attempts(), 1);
}

TEST_F(Queue, ABacklogOfTenThousandDoesNotHoldUpAnotherTenant) {
  const std::string key = NewKey("small");
  std::string batch;
  for (int i = 0; i < 10'000; ++i) batch += ToJson(WithTimeout(Bash("sleep 600"), 600s)) + '\n';
  ASSERT_TRUE(stack_.Cli({"submit", "--batch", "-"}, batch).status.ok());

  EXPECT_EQ(stack_.Get(stack_.Submit(Python("print(1)"), key).id(), 120, key).result().stdout(),
            "1\n");
  EXPECT_EQ(stack_.Pool().queues(0).unfinished(), 10'000);
}

class NarrowQueue : public StackTest {
 protected:
  // Memory for two VMs.
  NarrowQueue() : StackTest({.config = "jobs.max_queued = 4\nworker.memory_mib = 1300"}) {}
};

TEST_F(NarrowQueue, AdmitsByMemoryRefusesWhenFullAndCancelsWhatWaits) {
  std::vector<std::string> ids(4);
  for (std::string& id : ids) id = stack_.Submit(Bash("sleep 100")).id();
  ASSERT_TRUE(Reaches(ids[0], Job::RUNNING) && Reaches(ids[1], Job::RUNNING));
  EXPECT_EQ(stack_.Get(ids[2], 1).state(), Job::QUEUED);

  const std::string fifth = ToJson(Named("fifth", Python("print(5)")));
  const auto refusal = stack_.Http("POST", "/v1/jobs", fifth);
  EXPECT_EQ(refusal.head.status, 429);
  EXPECT_EQ(refusal.head.headers.Get("Retry-After"), "1");
  EXPECT_EQ(stack_.Http("GET", "/v1/jobs/fifth").head.status, 404);

  for (const std::string& id : ids | std::views::reverse) {
    EXPECT_EQ(stack_.Cli({"cancel", id}).out, id + " CANCELLED\n");
  }
  EXPECT_EQ(stack_.Get(ids[2]).attempts(), 0);
  EXPECT_TRUE(
      Eventually([&] { return stack_.Http("POST", "/v1/jobs", fifth).head.status == 202; }));
  EXPECT_EQ(stack_.Get("fifth", 60).result().stdout(), "5\n");
}

class EmptyPool : public StackTest {
 protected:
  EmptyPool() : StackTest({.arguments = {"--pool", "0"}}) {}
};

TEST_F(EmptyPool, RestoresOnAMissAndDestroysTheVmAfterwards) {
  const Result result = stack_.Run(Python("print(1)"));
  EXPECT_EQ(result.stdout(), "1\n");
  EXPECT_FALSE(result.timings().pool_hit());
  EXPECT_TRUE(Eventually([&] {
    return stack_.Vmms().empty() &&
           std::filesystem::is_empty(stack_.data_folder() / "workers/worker-1/vms");
  }));
}

}  // namespace
}  // namespace bulkhead
