#include "tests/sandbox/sandbox_test.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

class Quotas : public SandboxTest {
 protected:
  Quotas()
      : SandboxTest(R"([quotas.default]
max_vms = 1
max_queued = 3
max_stored_mib = 1
[quotas.small]
max_memory_mib = 100)") {}

  Job SubmitTo(const SandboxHandle& sandbox) {
    JobSpec spec = Bash("true");
    spec.set_sandbox_id(sandbox.id());
    return stack_.Submit(spec);
  }
};

TEST_F(Quotas, ATenantAtItsLimitWaitsOrIsRefusedAndHoldsUpNoOther) {
  const SandboxHandle sandbox = Create();
  EXPECT_THAT(ErrorOf([&] { Create(); }), AllOf(HasSubstr("429"), HasSubstr("quota of VMs"),
                                                HasSubstr("maximum number of concurrent")));
  const std::string waiting = stack_.Submit(Bash("true")).id();
  const std::string other = NewKey("other");
  EXPECT_EQ(stack_.Get(stack_.Submit(Bash("true"), other).id(), 60, other).state(), Job::FINISHED);
  EXPECT_EQ(stack_.Get(SubmitTo(sandbox).id(), 60).result().outcome(), Result::EXITED);
  EXPECT_EQ(stack_.Get(waiting).state(), Job::QUEUED);

  const std::string small = NewKey("small");
  const Result too_large = stack_.Get(stack_.Submit(Bash("true"), small).id(), 60, small).result();
  EXPECT_EQ(too_large.outcome(), Result::REJECTED);
  EXPECT_THAT(too_large.error(), HasSubstr("quota of 100 MiB"));

  stack_.Submit(Bash("true"));
  const std::string last = stack_.Submit(Bash("true")).id();
  EXPECT_THAT(ErrorOf([&] { stack_.Submit(Bash("true")); }), HasSubstr("its limit is 3 jobs"));
  sandbox.Pause();
  EXPECT_EQ(stack_.Get(last, 60).result().outcome(), Result::EXITED);
}

TEST_F(Quotas, ATenantThatHasStoredItsLimitKeepsItsSandboxButAddsNothing) {
  const SandboxHandle sandbox = Create();
  sandbox.Sh("head -c 2M /dev/urandom > f");
  sandbox.Pause();
  const auto refused = AllOf(HasSubstr("429"), HasSubstr("its quota is 1 MiB"));
  EXPECT_THAT(ErrorOf([&] { sandbox.Save(); }), refused);
  EXPECT_THAT(ErrorOf([&] { sandbox.Fork(); }), refused);
  EXPECT_THAT(ErrorOf([&] { Create(); }), refused);
  // One of them wakes it, and so uses up the quota of VMs.
  for (const Job& job : {SubmitTo(sandbox), SubmitTo(sandbox)})
    EXPECT_EQ(stack_.Get(job.id(), 60).result().outcome(), Result::EXITED);
  EXPECT_EQ(sandbox.Pause().state(), Sandbox::PAUSED);
}

class StorageQuota : public SandboxTest {
 protected:
  StorageQuota() : SandboxTest("quota.max_stored_mib = 1") {}
};

TEST_F(StorageQuota, AForkThatItselfReachesTheLimitSucceedsAndSoDoesARepeatedCreate) {
  const std::string_view spec = R"({"idempotencyKey": "k"})";
  const SandboxHandle sandbox = Create(spec);
  sandbox.Sh("head -c 2M /dev/urandom > f");
  EXPECT_EQ(sandbox.Fork(2).size(), 2);
  EXPECT_EQ(Create(spec).id(), sandbox.id());
  EXPECT_THAT(ErrorOf([&] { Create(R"({"idempotencyKey": "another"})"); }),
              HasSubstr("its quota is 1 MiB"));
}

class Autoscaling : public StackTest {
 protected:
  Autoscaling()
      : StackTest({.arguments = {"--pool", "0"},
                   .config = Format(
                       "pool.max_ready = 2\ntemplates.keep_warm_ms = {}\nworker.max_jobs = 1",
                       Patiently(4s) / 1ms),
                   .pools_grow = true}) {}
};

TEST_F(Autoscaling, ThePoolAndTheWorkersWantedFollowDemandUpAndThePoolBackToNothing) {
  const auto wants_one_worker = [&] {
    return stack_.Metrics("dispatcher-1").find("\nbulkhead_workers_wanted 1\n") !=
           std::string::npos;
  };
  EXPECT_TRUE(Eventually(wants_one_worker));
  EXPECT_EQ(stack_.Pool().templates(0).target(), 0);
  EXPECT_FALSE(stack_.Run(Bash("true")).timings().pool_hit());
  ASSERT_TRUE(Eventually([&] { return stack_.Pool().templates(0).ready() > 0; }));

  const std::string id = stack_.Submit(Bash("sleep 600")).id();
  EXPECT_TRUE(Eventually(std::not_fn(wants_one_worker)));
  stack_.Cli({"cancel", id});
  EXPECT_TRUE(Eventually([&] { return stack_.Vmms().empty(); }));
  EXPECT_EQ(stack_.Pool().templates(0).target(), 0);
}

class Drain : public SandboxTest {
 protected:
  Drain() : SandboxTest("worker.drain_timeout_ms = 5000") {}
};

TEST_F(Drain, ShortJobsFinishLongOnesAreHandedBackAndNewOnesWait) {
  const std::string endless = StartAndAwaitOutput(Bash("echo; sleep 600"));
  const std::string brief = StartAndAwaitOutput(Bash("echo; sleep 2"));
  const pid_t worker = stack_.Members().at("worker-1").pid;
  ASSERT_EQ(kill(worker, SIGTERM), 0);
  ASSERT_TRUE(Eventually([&] { return stack_.Pool().workers(0).draining(); }));

  stack_.Run(Bash("true"));
  EXPECT_NE(stack_.Members().at("worker-1").pid, worker);
  EXPECT_EQ(stack_.Get(brief).result().outcome(), Result::EXITED);
  EXPECT_EQ(stack_.Get(brief).attempts(), 1);
  EXPECT_TRUE(Eventually([&] { return stack_.Get(endless).attempts() == 2; }));
  stack_.Cli({"cancel", endless});
}

}  // namespace
}  // namespace bulkhead
