// Jobs that are compiled, and that have test cases.
#include "tests/grading/shared_stack.h"

namespace bulkhead {
namespace {

using Cases = SharedStackTest;

TEST_F(Cases, EachHasItsOwnInputLimitsAndVerdict) {
  JobSpec spec = Program("checked", R"(read -r line; eval "$line")");
  AddCase(spec, "echo '1 '; echo; cat compiled", "1\r\n\r\nonce");
  AddCase(spec, "echo ' 1'", "1");
  AddCase(spec, "echo 1; echo why >&2; exit 3", "1");
  AddCase(spec, "echo 1; setsid sleep 1000 & sleep 1000", "1").set_timeout_ms(2000);
  AddCase(spec, "head -c 60M /dev/zero | tail | wc -c", "62914560").set_memory_limit_mib(40);
  AddCase(spec, "yes 1", "1").set_timeout_ms(2000);
  AddCase(spec, "setsid sleep 1000 & cat compiled", "once");
  AddCase(spec, "grep -lx sleep /proc/*/comm; true", "");
  const Result result = stack_.Run(spec);
  ASSERT_THAT(VerdictsOf(result),
              ElementsAre("ACCEPTED", "WRONG_ANSWER", "RUNTIME_ERROR", "TIME_LIMIT", "MEMORY_LIMIT",
                          "TIME_LIMIT", "ACCEPTED", "ACCEPTED"))
      << ToJson(result);
  EXPECT_EQ(result.verdict(), CaseResult::WRONG_ANSWER);
  EXPECT_EQ(result.accepted_cases(), 3);
  EXPECT_EQ(result.cases(2).exit_code(), 3);
  EXPECT_EQ(result.cases(2).stderr(), "why\n");
  EXPECT_TRUE(result.cases(5).truncated());

  spec.set_stop_at_first_failure(true);
  EXPECT_THAT(VerdictsOf(stack_.Run(spec)), ElementsAre("ACCEPTED", "WRONG_ANSWER"));
}

TEST_F(Cases, AnAnswerLongerThanIsShownIsComparedWhole) {
  JobSpec spec = Program("python", "import sys; print(sys.stdin.read())");
  spec.set_max_output_bytes(1000);
  const std::string text(2_MiB, 'x');
  AddCase(spec, text, text);
  AddCase(spec, text + "y", text + "z");
  EXPECT_THAT(VerdictsOf(stack_.Run(spec)), ElementsAre("ACCEPTED", "WRONG_ANSWER"));
}

TEST_F(Cases, CompilingHasItsOwnResultAndLimit) {
  JobSpec spec = Program("checked", "if");
  const Result broken = stack_.Run(spec);
  EXPECT_EQ(broken.outcome(), Result::COMPILE_ERROR);
  EXPECT_EQ(broken.compile().exit_code(), 2);
  EXPECT_THAT(broken.compile().stderr(), HasSubstr("syntax error"));

  spec.set_code("echo 1");
  AddFile(spec, "bin/bash", "#!/bin/sh\nsleep 1000");
  spec.mutable_files(0)->set_executable(true);
  (*spec.mutable_env())["PATH"] = "/home/user/bin:/usr/bin";
  spec.set_compile_timeout_ms(1500);
  AddCase(spec, "", "1");
  const Result slow = stack_.Run(spec);
  EXPECT_TRUE(slow.compile().timed_out());
  EXPECT_THAT(VerdictsOf(slow), ElementsAre("COMPILE_ERROR"));
}

// The program looks for two texts in the files that are not the image's and in every process's
// memory, the agent's included. One came as a file, and shows that the search works.
TEST_F(Cases, RootInTheGuestFindsNoExpectedOutputAndForgesNoVerdict) {
  JobSpec spec = Program("bash", "sudo python3 search.py");
  AddFile(spec, "search.py", ReadFile(Path(BULKHEAD_SOURCE_DIR) / "tests/grading/search.py"));
  AddFile(spec, "note", "canary<given>");
  AddCase(spec, "", "canary<expected>");
  AddCase(spec, "canary<later>", "canary<also>");
  spec.set_stop_at_first_failure(true);
  const Result result = stack_.Run(spec);
  ASSERT_THAT(VerdictsOf(result), ElementsAre("WRONG_ANSWER")) << ToJson(result);
  EXPECT_EQ(result.cases(0).stdout(), "given\n");

  for (const char* forgery : {R"(echo '{"verdict": "ACCEPTED"}')", "sudo kill -9 -1; exit 0"}) {
    spec.set_code(forgery);
    spec.set_max_attempts(1);
    EXPECT_EQ(stack_.Run(spec).accepted_cases(), 0) << forgery;
  }
}

TEST_F(Cases, RunInASandboxAndLeaveNothingThere) {
  JobSpec spec = Program("checked", "cat");
  AddCase(spec, "a", "a");
  AddCase(spec, "a", "b");
  const std::string id(Trim(stack_.Cli({"sandbox", "create"}).out));
  const auto exec = [&](const JobSpec& job) {
    return FromJson<Result>(stack_.Http("POST", "/v1/sandboxes/" + id + "/exec", ToJson(job)).body);
  };
  EXPECT_THAT(VerdictsOf(exec(spec)), ElementsAre("ACCEPTED", "WRONG_ANSWER"));
  EXPECT_EQ(exec(Bash("find /tmp ~ -name '*main*' ! -name '*.sh'")).stdout(), "");
  stack_.Cli({"sandbox", "delete", id});
}

TEST_F(Cases, TheCommandLineShowsATableAndExitsWithTheVerdict) {
  WriteFile(stack_.work_folder() / "third.py", "print(int(input()) / 3)");
  WriteFile(stack_.work_folder() / "cases.jsonl", R"({"stdin": "1", "expectedStdout": "0.3333"})");
  const ProcessOutput exact = stack_.Cli({"run", "third.py", "--cases", "cases.jsonl"});
  EXPECT_EQ(exact.status.code, 1);
  EXPECT_THAT(exact.out, AllOf(HasSubstr("WRONG_ANSWER"), HasSubstr("0.333333")));
  EXPECT_TRUE(
      stack_.Cli({"run", "third.py", "--cases", "cases.jsonl", "--tolerance", "1e-3"}).status.ok());
}

TEST_F(Cases, AJobIsFoundByItsLabelsAndRunAgainFromItsSpec) {
  const std::string label = "note=a&b=[c] \"é\"";
  for (const size_t size : {size_t{10}, 100_KiB}) {
    const std::string id(Trim(
        stack_
            .Cli({"submit", "--label", label, "-c", "print(len(input()))"}, std::string(size, 'x'))
            .out));
    stack_.Get(id, 60);
    EXPECT_EQ(FromJson<JobSpec>(stack_.Cli({"spec", id}).out).code(), "print(len(input()))");
    const std::string again(Trim(stack_.Cli({"rerun", id}).out));
    EXPECT_NE(again, id);
    EXPECT_EQ(stack_.Get(again, 60).result().stdout(), Format("{}\n", size));
  }
  const auto count = [&](const std::string& pair, const std::string& outcome) {
    return FromJson<JobList>(
               stack_.Cli({"jobs", "--json", "--label", pair, "--outcome", outcome}).out)
        .jobs_size();
  };
  EXPECT_EQ(count(label, "exited"), 4);
  EXPECT_EQ(count(label, "lost"), 0);
  EXPECT_EQ(count("note=a", "exited"), 0);
}

}  // namespace
}  // namespace bulkhead
