// The `bulkhead` command, as people type it.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>

#include <csignal>
#include <cstdlib>

#include "base/io/socket.h"
#include "schemas/sandbox.pb.h"
#include "tests/e2e/stack_test.h"
#include "tests/support/test_host.h"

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

// The words of "bulkhead <keys>" once an interactive bash has dealt with the tabs: "<a><b>".
std::string TypeInBash(const std::string& keys, Command place) {
  place.argv = {"bash", "--norc", "-i"};
  place.environment["PATH"].insert(0, Path(BULKHEAD_BINARY).parent_path().native() + ':');
  place.environment["INPUTRC"] = place.environment["HISTFILE"] = "/dev/null";
  // Ctrl-A goes to the line's start, and Ctrl-D deletes a character there.
  const std::string input =
      Format("source <(bulkhead completion bash)\nbulkhead {}\1{}printf '<%s>'\n", keys,
             std::string(8, '\4'));
  return Await(Capture(std::move(place), input)).out;
}

// A `bulkhead` whose standard input and error are a terminal.
class AtATerminal {
 public:
  AtATerminal(std::vector<std::string> arguments, Environment variables) {
    arguments.insert(arguments.begin(), BULKHEAD_BINARY);
    variables.merge(CleanEnvironment());
    unlockpt(keyboard_.get());
    terminal_ = OpenFile(ptsname(keyboard_.get()), O_RDWR | O_NOCTTY);
    process_.emplace(Command{.argv = std::move(arguments),
                             .environment = std::move(variables),
                             .fds = {{0, terminal_.get()}, {2, terminal_.get()}},
                             .on_terminal = true});
  }

  bool Shows(std::string_view text) {
    return Eventually([&] {
      for (char c = 0; read(keyboard_.get(), &c, 1) == 1;) screen_ += c;
      return screen_.find(text) != std::string::npos;
    });
  }
  int Interrupt() {
    WriteAll(keyboard_.get(), "\3");
    return Await(process_->Wait()).code;
  }
  bool Echoes() const {
    termios modes{};
    return tcgetattr(terminal_.get(), &modes) == 0 && (modes.c_lflag & ECHO);
  }

 private:
  Fd keyboard_ = OpenFile("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
  Fd terminal_;
  std::optional<Process> process_;
  std::string screen_;
};

Environment PointedAt(const Fd& listener) {
  return {{"BULKHEAD_URL", "http://" + LocalEndpoint(listener).ToString()},
          {"BULKHEAD_API_KEY", "k"}};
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
      {"cr.sh", "#!/bin/bash\recho é\r"},
      {"bom.py", "\uFEFFprint('é')"},
      {"bom.sh", "\uFEFF#!/bin/bash\necho é"},
      {"bom.js", "\uFEFF#!/usr/bin/env node\r\nconsole.log('é')"},
      {"mon résumé (1).PY", "print('é')"},
      {"shebang", "#!/usr/bin/env python3\r\nprint('é')"},
      {"module.mjs", "console.log(this ?? 'é')"}};
  for (const auto& [name, text] : scripts) {
    Save(name, text);
    const auto run = stack_.Cli({"run", name});
    EXPECT_EQ(run.out, "é\n") << name << run.err;
    EXPECT_TRUE(run.status.ok()) << name;
  }
  Save("latin1.js", "\nconsole.log('\xe9')");
  EXPECT_THAT(stack_.Cli({"run", "latin1.js"}).err, HasSubstr("line 2: this is not text in UTF-8"));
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
  // The server refuses the language, so nothing is ever posted.
  EXPECT_THAT(stack_
                  .Cli({"submit", "--lang", "none", "-c", "0", "--webhook", "https://a.test",
                        "--webhook-secret", "absent"})
                  .err,
              HasSubstr("cannot be sent until \"absent\" is set"));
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

TEST(Up, ServesItsClientsUntilItsWorkersHaveDrained) {
  RunningStack stack({.config = "worker.drain_timeout_ms = 600000"});
  const std::string id = stack.Submit(Bash("sleep 2; echo done")).id();
  ASSERT_TRUE(Eventually([&] { return stack.Get(id).state() != Job::QUEUED; }));
  std::optional<HttpClient::Reply> reply;
  TaskSet client;
  client.Spawn(StoreResult(stack.Request("GET", Format("/v1/jobs/{}?wait=280", id)), reply));
  EXPECT_TRUE(stack.Stop(SIGINT).ok());
  Await(client.Join());
  ASSERT_TRUE(reply);
  EXPECT_EQ(FromJson<Job>(reply->body).result().stdout(), "done\n");
}

TEST_F(Cli, ManagesASandboxAndCompletesItsNames) {
  const auto sandbox = [&](std::vector<std::string> words) {
    words.insert(words.begin(), "sandbox");
    const ProcessOutput output = stack_.Cli(std::move(words));
    return std::string(Trim(output.out + output.err));
  };
  const std::string id = sandbox({"create", "--deny", "a.test", "--metadata=[k=v,w]"});
  EXPECT_EQ(sandbox({"update", id, "--idle-timeout", "77"}), id + " RUNNING");
  const auto stored = FromJson<Sandbox>(sandbox({"inspect", id}));
  EXPECT_EQ(stored.egress().deny(0).host(), "a.test");
  EXPECT_EQ(stored.metadata().at("[k"), "v,w]");
  EXPECT_EQ(stored.idle_timeout_ms(), 77'000);

  const std::string process =
      sandbox({"spawn", id, "--", "sh", "-c", "mkdir -p a/b; echo hi; exec sleep 100"});
  ASSERT_TRUE(Eventually([&] { return sandbox({"ls", id, "a"}).ends_with("/a/b/"); }));
  EXPECT_EQ(sandbox({"kill", id, process, "-s", "TERM"}), "");
  EXPECT_EQ(stack_.Cli({"sandbox", "attach", id, process}).status.code, 128 + SIGTERM);
  EXPECT_THAT(sandbox({"ps", id}), HasSubstr("EXITED 143"));
  EXPECT_EQ(sandbox({"mv", id, "a", "c"}), "");
  EXPECT_THAT(sandbox({"unlink", id, "c"}), HasSubstr("not empty; add -r"));
  EXPECT_EQ(sandbox({"unlink", id, "c", "-r"}), "");

  EXPECT_EQ(stack_.Cli({"sandbox", "shell", id}, "(exit 3)\n").status.code, 3);

  const auto typed = [&](const std::string& keys) {
    return TypeInBash(keys, stack_.CliCommand({}));
  };
  EXPECT_EQ(typed("sandbox shell \t"), Format("<sandbox><shell><{}>", id));
  EXPECT_EQ(typed("sandbox cp file \tx"), Format("<sandbox><cp><file><{}:x>", id));
  EXPECT_EQ(typed("run --template data:l\t"), "<run><--template><data:latest>");

  EXPECT_EQ(sandbox({"delete", id}), id + " DELETED");
  EXPECT_THAT(sandbox({"inspect", id}), HasSubstr("; see `bulkhead sandbox list`"));
  Command stranger = stack_.CliCommand({"jobs"});
  stranger.environment["BULKHEAD_API_KEY"] = "wrong";
  EXPECT_THAT(Await(Capture(stranger)).err, HasSubstr("revoked; set BULKHEAD_API_KEY"));
}

TEST(CliAlone, RunStartsAPrivateStackAndLeavesNothingBehind) {
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);  // Whatever it left would become our child.
  const TemporaryFolder scratch;
  const auto run = WithoutAStack({"run", BULKHEAD_SOURCE_DIR "/examples/hello.py"},
                                 {{"TMPDIR", scratch.path()}});
  EXPECT_THAT(run.out, StartsWith(OnGvisor() ? "Hello from gVisor" : "Hello from a microVM"));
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
  EXPECT_THAT(WithoutAStack({"run", "-c", "0", "--webhook", "a"}).err, HasSubstr("go together"));
  EXPECT_THAT(WithoutAStack({"template", "tag", "a"}).err, HasSubstr("give a TAG"));
  EXPECT_THAT(WithoutAStack({"run", "ls"}).err, HasSubstr("for a command, --exec"));
  EXPECT_THAT(WithoutAStack({"up", "--upstream-ca", "absent"}).err, HasSubstr("No such file"));

  Fd listener = Listen("127.0.0.1:0");
  EXPECT_THAT(WithoutAStack({"up", "--data", scratch / "data", "--listen",
                             LocalEndpoint(listener).ToString()})
                  .err,
              HasSubstr("in use; choose another address with --listen"));
  Environment variables = PointedAt(listener);
  listener = Fd();
  EXPECT_THAT(WithoutAStack({"jobs"}, variables).err, HasSubstr("that BULKHEAD_URL is right"));
  variables["BULKHEAD_URL"] = "127.0.0.1";
  EXPECT_THAT(WithoutAStack({"jobs"}, variables).err, HasSubstr("BULKHEAD_URL must look like"));
}

TEST(CliAlone, BashCompletesCommandsOptionsValuesAndFiles) {
  const TemporaryFolder scratch;
  WriteFile(scratch / "my $(script).py", "");
  MakeFolder(scratch / "mine");
  const auto typed = [&](const std::string& keys) {
    return TypeInBash(keys, {.environment = CleanEnvironment(), .folder = scratch.path()});
  };
  EXPECT_EQ(typed("san\tcr\t--tem\t"), "<sandbox><create><--template>");
  EXPECT_EQ(typed("run -c 'a b' --lang=javas\t--tripwire f\t"),
            "<run><-c><a b><--lang=javascript><--tripwire><freeze>");
  EXPECT_EQ(typed("run my\t--output-dir=m\t"), "<run><my $(script).py><--output-dir=mine/>");
  EXPECT_EQ(typed("run -c $(echo>>ran) --lan\t"), "<run><-c><--lang>");
  EXPECT_EQ(ReadFile(scratch / "ran"), "\n") << "completing ran what was typed";
  EXPECT_EQ(typed("sandbox shell \t"), "<sandbox><shell>");
}

TEST(CliAlone, SaysWhatItWaitsForButCompletionGivesUpInSilence) {
  const Fd silent = Listen("127.0.0.1:0");
  AtATerminal pause({"sandbox", "pause", "a"}, PointedAt(silent));
  const auto completion =
      WithoutAStack({"__complete", "--", "sandbox", "pause", ""}, PointedAt(silent));
  EXPECT_EQ(completion.out + completion.err, "words\n");
  EXPECT_TRUE(pause.Shows("bulkhead: waiting for the sandbox to be saved"));
  EXPECT_EQ(pause.Interrupt(), 130);
}

TEST(CliAlone, InterruptingTheSecretPromptLeavesTheTerminalEchoing) {
  const Fd silent = Listen("127.0.0.1:0");
  AtATerminal set({"secret", "set", "a", "--host", "a.test"}, PointedAt(silent));
  ASSERT_TRUE(set.Shows("Value: "));
  EXPECT_FALSE(set.Echoes());
  EXPECT_EQ(set.Interrupt(), 130);
  EXPECT_TRUE(set.Echoes());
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
