// What a job's program can do, and what comes back.
#include <set>

#include "base/bytes.h"
#include "base/crypto.h"
#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

using Programs = StackTest;

JobSpec Argv(const std::vector<std::string>& words) {
  JobSpec spec;
  spec.mutable_command()->Assign(words.begin(), words.end());
  return spec;
}

JobSpec JavaScript(const std::string& code) {
  JobSpec spec = Python(code);
  spec.set_language("javascript");
  return spec;
}

TEST_F(Programs, GetTheirInputArgumentsVariablesAndFilesInEveryLanguage) {
  for (JobSpec spec :
       {Python("import os, sys\n"
               "print(input(), sys.argv[1], os.environ['V'], open('d/in.txt').read())"),
        Bash(R"sh(echo "$(cat) $1 $V $(cat d/in.txt)")sh"),
        JavaScript("import fs from 'fs'\n"
                   "console.log(`${fs.readFileSync(0)}`, process.argv[2], process.env.V,"
                   " `${await fs.promises.readFile('d/in.txt')}`)"),
        Argv({"sh", "-c", R"sh(echo "$(cat) $0 $V $(cat d/in.txt)")sh"})}) {
    spec.set_stdin("in");
    spec.add_args("$(a) 'b'");
    (*spec.mutable_env())["V"] = "é=;";
    AddFile(spec, "d/in.txt", "file");
    const Result result = stack_.Run(spec);
    EXPECT_EQ(result.stdout(), "in $(a) 'b' é=; file\n") << result.stderr();
    EXPECT_EQ(result.outcome(), Result::EXITED);
  }
}

TEST_F(Programs, NodeDecidesWhatIsAModuleAndNoFileTakesThePlaceOfCode) {
  std::map<std::string, std::string> ids;
  for (const char* code :
       {"// no require() here\nimport{EOL}from'os';console.log(typeof module)",
        "{\n  console.log(await Promise.resolve(typeof module))\n}",
        "`\nimport os\n`; console.log(module === require.main ? 'undefined' : 'other')"}) {
    ids[code] = stack_.Submit(JavaScript(code)).id();
  }
  for (const auto& [code, id] : ids)
    EXPECT_EQ(stack_.Get(id, 120).result().stdout(), "undefined\n") << code;

  const auto beside = [](const std::string& path) {
    JobSpec spec = Python("print('code')");
    AddFile(spec, path, "print('file')");
    return spec;
  };
  EXPECT_THAT(stack_.Http("POST", "/v1/jobs", ToJson(beside("/home/user/main.py"))).body,
              AllOf(HasSubstr("INVALID_ARGUMENT"), HasSubstr("given twice")));
  // Only the guest knows where this leads.
  const Result linked = stack_.Run(beside("/proc/self/root/home/user/main.py"));
  EXPECT_EQ(linked.outcome(), Result::REJECTED);
  EXPECT_THAT(linked.error(), HasSubstr("is where \"code\" goes"));
}

TEST_F(Programs, RunAsUserWithSudoAndTheUsualToolsButNoNetworkCard) {
  const Result result = stack_.Run(Bash(R"(set -e
    whoami; pwd; sudo whoami; sed -n 's/:.*//p' /proc/net/dev | xargs; echo reopened >/dev/stdout
    for tool in python python3 pip node npm git curl; do command -v $tool >/dev/null; done
    sudo touch /etc/writable)"));
  EXPECT_EQ(result.stdout(), "user\n/home/user\nroot\nlo\nreopened\n");
  EXPECT_EQ(result.stderr(), "");
  EXPECT_EQ(result.exit_code(), 0);
}

TEST_F(Programs, FindNothingOfEarlierJobsOrOfTheRehearsal) {
  ASSERT_EQ(stack_.Run(Bash("touch ~/mark /tmp/mark")).exit_code(), 0);
  stack_.AwaitFullPool();
  const Result result =
      stack_.Run(Argv({"find", "/home/user", "/tmp", "-type", "f", "!", "-name", ".*"}));
  EXPECT_TRUE(result.timings().pool_hit());
  EXPECT_EQ(result.stdout(), "");
}

TEST_F(Programs, ACharacterSplitBetweenWritesStaysWholeStreamedAndFinal) {
  const std::string id =
      stack_.Submit(Bash(R"(printf '\360\237'; sleep .2; printf '\246\200'; sleep .2)")).id();
  const std::string events = stack_.Http("GET", "/v1/jobs/" + id + "/logs").body;
  EXPECT_THAT(events, HasSubstr("event: stdout\nid: 1-4-0\ndata: {\"text\":\"\U0001F980\"}\n\n"));
  EXPECT_THAT(events, Not(HasSubstr("base64")));
  const Result result = stack_.Get(id).result();
  EXPECT_EQ(result.stdout(), "\U0001F980");
  EXPECT_FALSE(result.has_stdout_base64());
}

TEST_F(Programs, OutputThatIsNotUtf8IsRecoverable) {
  const std::string bytes("\xff\0", 2);
  const Result result = stack_.Run(Bash(R"(printf '\377\000'; printf '\377\000' >&2)"));
  EXPECT_EQ(result.stdout_base64(), bytes);
  EXPECT_EQ(result.stderr_base64(), bytes);
  EXPECT_EQ(result.stdout(), std::string("\uFFFD\0", 4));
  EXPECT_EQ(stack_.Cli({"run", "--exec", "cat"}, bytes).out, bytes);
}

TEST_F(Programs, ABackgroundProcessDoesNotHoldUpTheResult) {
  const Result result = stack_.Run(WithTimeout(Bash("sleep 45 & echo ready"), 3s));
  EXPECT_EQ(result.outcome(), Result::EXITED);
  EXPECT_EQ(result.exit_code(), 0);
  EXPECT_EQ(result.stdout(), "ready\n");
}

TEST_F(Programs, NoInputMeansEndOfInput) {
  EXPECT_EQ(stack_.Run(WithTimeout(Bash("wc -c"), 10s)).stdout(), "0\n");
}

TEST_F(Programs, AMissingProgramExitsWith127) {
  for (const JobSpec& spec : {Bash("zz_absent"), Argv({"zz_absent"})}) {
    const Result result = stack_.Run(spec);
    EXPECT_EQ(result.outcome(), Result::EXITED);
    EXPECT_EQ(result.exit_code(), 127);
    EXPECT_THAT(result.stderr(), HasSubstr("zz_absent"));
  }
  EXPECT_EQ(stack_.Run(Argv({"/etc/passwd"})).exit_code(), 126);
}

TEST_F(Programs, OutputIsWholeUpToItsCapAndAMarkedPrefixBeyond) {
  JobSpec spec = Bash("seq 200000");
  spec.set_max_output_bytes(4_MiB);
  const Result whole = stack_.Run(spec);
  EXPECT_EQ(whole.stdout().size(), 1'288'895);
  EXPECT_TRUE(whole.stdout().ends_with("\n199999\n200000\n"));
  EXPECT_FALSE(whole.truncated());

  spec.set_max_output_bytes(4_KiB);
  const Result cut = stack_.Run(spec);
  EXPECT_EQ(cut.stdout(), whole.stdout().substr(0, 4_KiB));
  EXPECT_TRUE(cut.truncated());
  EXPECT_EQ(cut.outcome(), Result::EXITED);
  EXPECT_EQ(cut.exit_code(), 0);

  spec = Python("print('é' * 9, end='')");
  spec.set_max_output_bytes(5);
  EXPECT_EQ(stack_.Run(spec).stdout(), "éé");
  spec.set_max_output_bytes(18);
  EXPECT_FALSE(stack_.Run(spec).truncated());
}

TEST_F(Programs, ATimeoutKeepsTheOutputAndFilesSoFar) {
  stack_.AwaitFullPool();
  JobSpec spec = Python("import time\nopen('part', 'w').close()\nprint('step1')\ntime.sleep(90)");
  spec.add_collect("part");
  const Result result = stack_.Run(WithTimeout(spec, 1s));
  EXPECT_EQ(result.outcome(), Result::TIMED_OUT);
  EXPECT_EQ(result.stdout(), "step1\n");
  EXPECT_EQ(result.files_size(), 1);
}

TEST_F(Programs, RunningOutOfMemoryIsToldFromBeingKilled) {
  EXPECT_EQ(
      stack_.Run(Python("blocks = []\nwhile True: blocks.append(b'x' * (1 << 20))")).outcome(),
      Result::OUT_OF_MEMORY);
  const Result killed = stack_.Run(Bash("kill -9 $$"));
  EXPECT_EQ(killed.outcome(), Result::SIGNALED);
  EXPECT_EQ(killed.signal(), 9);
  EXPECT_EQ(killed.exit_code(), 137);
}

TEST_F(Programs, NoTwoJobsShareRandomNumbers) {
  std::set<std::string> values;
  for (int i = 0; i < 8; ++i) {
    for (JobSpec spec : {Python("import os, random, uuid\n"
                                "print(random.getrandbits(64), os.urandom(8).hex(), uuid.uuid4())"),
                         JavaScript("console.log(Math.random())")}) {
      spec.set_timeout_ms(120'000);
      const Result result = stack_.Run(spec);
      ASSERT_EQ(result.outcome(), Result::EXITED) << result.DebugString();
      for (const std::string_view value : Split(Trim(result.stdout()), ' ')) {
        EXPECT_TRUE(values.emplace(value).second) << value << " came twice";
      }
    }
  }
  EXPECT_EQ(values.size(), 8 * 4);
}

TEST_F(Programs, ASlotThatWaitedKnowsTheTime) {
  stack_.AwaitFullPool();
  Await(Sleep(15s));  // The slot's age is the input here.
  const int64_t before = WallNow().time_since_epoch() / 1s;
  const Result result = stack_.Run(Bash("date +%s"));
  const int64_t after = WallNow().time_since_epoch() / 1s;
  ASSERT_TRUE(result.timings().pool_hit());
  const int64_t guest = ParseNumber<int64_t>(Trim(result.stdout())).value_or(0);
  EXPECT_GE(guest, before - 1);
  EXPECT_LE(guest, after + 1);
}

TEST_F(Programs, CollectReturnsWhatThePatternsMatch) {
  JobSpec spec = Bash(
      R"(mkdir -p out/deep other/x; printf '\0\377' > 'a é.png'; touch b.txt out/deep/c other/x/d.csv
                         mkfifo fifo.png; ln -s /dev/zero zero.png; sudo sh -c 'umask 77; echo > private.png')");
  for (const char* pattern : {"*.png", "out/", "**/*.csv", "absent"}) spec.add_collect(pattern);
  std::map<std::string, std::string> files;
  const Result result = stack_.Run(spec);
  for (const File& file : result.files()) files[file.path()] = file.base64();
  EXPECT_EQ(files,
            (decltype(files){
                {"a é.png", std::string("\0\xff", 2)}, {"out/deep/c", ""}, {"other/x/d.csv", ""}}));
  EXPECT_FALSE(result.truncated());
}

TEST_F(Programs, InputsAndOutputsLargerThanANatsMessageArriveWhole) {
  JobSpec spec = Bash("cat; cp in.bin out.bin");
  AddFile(spec, "in.bin", RandomBytes(20_MiB));
  spec.set_stdin(RandomHex(1_MiB + 1));
  spec.add_collect("out.bin");
  const Result result = stack_.Run(spec);
  EXPECT_TRUE(result.stdout() == spec.stdin());
  ASSERT_EQ(result.files_size(), 1);
  EXPECT_TRUE(result.files(0).base64() == spec.files(0).base64());
}

TEST_F(Programs, AFileThatCannotBeWrittenRejectsTheJob) {
  JobSpec spec = Bash("echo ran");
  AddFile(spec, "/etc/passwd", "x");
  const Result result = stack_.Run(spec);
  EXPECT_EQ(result.outcome(), Result::REJECTED);
  EXPECT_THAT(result.error(), AllOf(HasSubstr("/etc/passwd"), HasSubstr("Permission denied")));
}

TEST_F(Programs, TimingsAddUp) {
  const Timings timings = stack_.Run(Bash("sleep 0.3")).timings();
  EXPECT_GE(timings.run_ms(), 300);
  EXPECT_NEAR(timings.total_ms(),
              timings.queue_ms() + timings.restore_ms() + timings.record_ms() + timings.run_ms() +
                  timings.collect_ms(),
              0.01);
}

}  // namespace
}  // namespace bulkhead
