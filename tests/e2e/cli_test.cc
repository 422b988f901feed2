// The `bulkhead` command, as people type it.
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

class Cli : public StackTest {
 protected:
  void Save(const Path& name, std::string_view contents) const {
    MakeFolder((stack_.work_folder() / name).parent_path());
    WriteFile(stack_.work_folder() / name, contents);
  }
};

ProcessOutput WithoutAStack(std::vector<std::string> arguments, Environment variables = {}) {
  arguments.insert(arguments.begin(), BULKHEAD_BINARY);
  variables.merge(CleanEnvironment());
  return Await(Capture({.argv = std::move(arguments), .environment = std::move(variables)}));
}

TEST_F(Cli, RunShowsBothStreamsAndExitsWithTheJobsCode) {
  const auto run =
      stack_.Cli({"run", "-c", "import sys; print(input(), sys.argv[1:]); sys.exit('no')", "--",
                  "[a,b]", "--json", "", "{}"},
                 "in\n");
  EXPECT_EQ(run.out, "in ['[a,b]', '--json', '', '{}']\n");
  EXPECT_EQ(run.err, "no\n");
  EXPECT_EQ(run.status.code, 1);

  const auto json =
      stack_.Cli({"run", "--lang", "bash", "--json", "-c", "[ 1 ] && echo hi; exit 7"});
  EXPECT_EQ(FromJson<Job>(json.out).result().stdout(), "hi\n");
  EXPECT_EQ(json.status.code, 7);

  const auto slow = stack_.Cli({"run", "--timeout", "0.5", "--exec", "sleep", "30"});
  EXPECT_EQ(slow.status.code, 124);
  EXPECT_THAT(slow.err, HasSubstr("TIMED_OUT"));
}

TEST_F(Cli, RunsScriptsAsPeopleSaveThem) {
  const std::vector<std::pair<std::string, std::string>> scripts = {
      {"crlf.py", "x = 'é'\r\nif x:\r\n    print(x)\r\n"},
      {"crlf.sh", "x=é\r\nif true; then\r\n  echo $x\r\nfi\r\n"},
      {"bom.py", "\uFEFFprint('é')"},
      {"bom.sh", "\uFEFF#!/bin/bash\necho é"},
      {"bom.js", "\uFEFF#!/usr/bin/env node\r\nconsole.log('é')"},
      {"mon résumé (1).PY", "print('é')"},
      {"shebang", "#!/usr/bin/env python3\r\nprint('é')"},
      {"latin1.py", "# coding: latin-1\nprint('\xe9')"},
      {"utf16.sh", std::string("\xff\xfe"
                               "e\0c\0h\0o\0 \0\xe9\0\r\0\n\0",
                               18)}};
  for (const auto& [name, text] : scripts) {
    Save(name, text);
    const auto run = stack_.Cli({"run", name});
    EXPECT_EQ(run.out, "é\n") << name << run.err;
    EXPECT_TRUE(run.status.ok()) << name;
  }
}

TEST_F(Cli, CopiesFilesInAndCollectedFilesOutButNeverThroughALink) {
  Save("data/in.txt", "payload");
  Save("elsewhere/kept", "precious");
  MakeFolder(stack_.work_folder() / "out");
  std::filesystem::create_symlink("../elsewhere", stack_.work_folder() / "out/link");
  std::filesystem::create_symlink("../elsewhere/kept", stack_.work_folder() / "out/file");
  const auto run =
      stack_.Cli({"run", "--lang", "bash", "-f", "data", "--collect", "link", "--collect", "file",
                  "-o", "out", "-c", "mkdir link; tee file link/kept < data/in.txt"});
  EXPECT_EQ(ReadFile(stack_.work_folder() / "out/file"), "payload");
  EXPECT_EQ(ReadFile(stack_.work_folder() / "elsewhere/kept"), "precious");
  EXPECT_THAT(run.err, HasSubstr("cannot write \"out/link/kept\""));
  EXPECT_FALSE(run.status.ok());
}

TEST_F(Cli, SubmitsAndForgetsThenFetches) {
  const std::string id(Trim(stack_.Cli({"submit", "-c", "print('later'); exit(3)"}).out));
  EXPECT_EQ(stack_.Cli({"logs", "--follow", id}).out, "later\n");
  const auto result = stack_.Cli({"result", id});
  EXPECT_EQ(result.out, "later\n");
  EXPECT_EQ(result.status.code, 3);
  EXPECT_THAT(stack_.Cli({"jobs"}).out, HasSubstr(id + "  EXITED 3"));
  EXPECT_THAT(stack_.Cli({"status"}).out,
              AllOf(HasSubstr("default"), HasSubstr("base"), HasSubstr("worker-1")));
  EXPECT_THAT(stack_.Cli({"result", "../pool"}).err, HasSubstr("there is no job"));
}

TEST_F(Cli, InterruptingRunCancelsItsJob) {
  Process run(stack_.CliCommand({"run", "--exec", "sleep", "100"}));
  const auto listed = [&](const char* text) {
    return stack_.Cli({"jobs"}).out.find(text) != std::string::npos;
  };
  ASSERT_TRUE(Eventually([&] { return listed("RUNNING"); }));
  run.Kill(SIGINT);
  EXPECT_EQ(Await(run.Wait()).code, 130);
  EXPECT_TRUE(Eventually([&] { return listed("CANCELLED"); }));
}

TEST_F(Cli, SubmitsABatchInOrderOrNotAtAll) {
  const std::string first = ToJson(Python("print(1)"));
  Save("bad.jsonl", first + "\n\n{\"language\": \"python\", oops}\n");
  const auto refused = stack_.Cli({"submit", "--batch", "bad.jsonl"});
  EXPECT_THAT(refused.err, HasSubstr("bad.jsonl, line 3: malformed JSON"));
  EXPECT_FALSE(refused.status.ok());
  EXPECT_EQ(stack_.Pool().queues(0).unfinished(), 0);

  Save("jobs.jsonl", "\uFEFF" + first + "\r\n  \r\n" + ToJson(Bash("echo 2")));
  const auto batch = stack_.Cli({"submit", "--batch", "jobs.jsonl", "--wait"});
  const auto lines = Split(Trim(batch.out), '\n');
  ASSERT_EQ(lines.size(), 2) << batch.err;
  EXPECT_EQ(FromJson<Job>(lines[0]).result().stdout(), "1\n");
  EXPECT_EQ(FromJson<Job>(lines[1]).result().stdout(), "2\n");
  EXPECT_THAT(batch.err, HasSubstr("#] 2/2"));
}

TEST_F(Cli, UpKeepsItsCredentialsPrivateAndItsFolderToItself) {
  struct stat status{};
  ASSERT_EQ(stat((stack_.data_folder() / "env").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600);
  EXPECT_THAT(stack_.Logs(), Not(HasSubstr(stack_.variable("BULKHEAD_API_KEY"))));
  EXPECT_THAT(WithoutAStack({"up", "--data", stack_.data_folder()}).err, HasSubstr("running in"));
  // Found without any variable of its own, as the default folder's stack is.
  EXPECT_TRUE(WithoutAStack({"status"}, {{"BULKHEAD_STORAGE__DATA_DIR", stack_.data_folder()}})
                  .status.ok());
  EXPECT_TRUE(stack_.Stop(SIGINT).ok());
  EXPECT_FALSE(Exists(stack_.data_folder() / "env"));
}

TEST(CliAlone, RunStartsAPrivateStackAndLeavesNothingBehind) {
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);  // Whatever it left would become our child.
  const TemporaryFolder scratch;
  const auto run = WithoutAStack({"run", BULKHEAD_SOURCE_DIR "/examples/hello.py"},
                                 {{"TMPDIR", scratch.path()}});
  EXPECT_THAT(run.out, StartsWith("Hello from a microVM"));
  EXPECT_EQ(run.err, "");
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(CliAlone, NamesWhatIsWrong) {
  const TemporaryFolder scratch;
  WriteFile(scratch / "config.toml", "[worker]\nmax_job = 3\n");
  EXPECT_THAT(WithoutAStack({"up", "--config", scratch / "config.toml"}).err,
              HasSubstr("line 2: unknown key \"max_job\""));
  EXPECT_THAT(WithoutAStack({"jobs"}).err, HasSubstr("bulkhead up"));
  EXPECT_THAT(WithoutAStack({"run", "absent.py"}).err, HasSubstr("\"absent.py\": No such file"));
  EXPECT_THAT(WithoutAStack({"rnu"}).err, HasSubstr("there is no command rnu"));
}

TEST(CliAlone, DoctorSaysWhatWasChosenAndWhy) {
  const auto doctor = WithoutAStack(
      {"doctor"}, {{"BULKHEAD_WORKER__ACCELERATOR", "tcg"}, {"BULKHEAD_WORKER__VMM", "auto"}});
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("TCG"), HasSubstr("worker.accelerator says so"),
                                HasSubstr("Speed:"), HasSubstr("Isolation:")));
  EXPECT_TRUE(doctor.status.ok());
}

}  // namespace
}  // namespace bulkhead
