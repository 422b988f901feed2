#include <random>

#include "base/crypto.h"
#include "tests/sandbox/sandbox_test.h"
#include "tests/support/isolation.h"
#include "tests/support/test_host.h"
#include "tests/support/volume_handle.h"
#include "tests/support/weed.h"

namespace bulkhead {
namespace {

class Volumes : public SandboxTest {
 protected:
  explicit Volumes(std::string config = {}) : SandboxTest(std::move(config)) {}

  std::string OnHost(const std::string& script) const {
    Command command = stack_.CliCommand({});
    command.argv = {"/bin/bash", "-ec", script, BulkheadBinary()};
    const ProcessOutput output = Await(Capture(command));
    EXPECT_TRUE(output.status.ok()) << output.err;
    return output.out;
  }

  std::string Refusal(const std::string& method, const std::string& rest,
                      const std::string& body = {}) const {
    return ErrorOf([&] { volume_.Fetch(method, rest, body); });
  }

  VolumeHandle volume_{stack_, "v"};
};

TEST_F(Volumes, TheCommandsCopyATreeInAndOutAndKeepItsVersions) {
  EXPECT_EQ(OnHost(R"sh(
mkdir -p 'in/é 世界/empty'; cd in; echo one > 'é 世界/a:b'; ln -s nowhere link; head -c 5M /dev/urandom > large; ln large twin
truncate -s 64M holes; chmod 750 large; touch -d @1000000000 large 'é 世界/a:b'; cd ..
$0 volume cp in v:; $0 volume cp v:in out; diff -r --no-dereference in out; stat -c '%a %Y' out/twin; stat -c %b out/holes
$0 run -v v:/v --lang bash -c 'stat -c "%U %h %Y" /v/in/twin; echo two > /v/in/é*/a:b'
before=$($0 volume history v | awk '/ job /{ getline; print $1 }')
$0 volume cp "v@$before:in/é 世界/a:b" .; cat a:b
$0 volume rm -r v:in; $0 volume ls v; $0 volume restore v "$before" > /dev/null; $0 volume ls 'v:in/é 世界' | wc -l
$0 volume list | awk 'NR == 2 { print $1, $3 }'; $0 volume delete v; $0 volume list | wc -l)sh"),
            "750 1000000000\n0\nuser 2 1000000000\none\n2\nv 69.0\n1\n");
}

TEST_F(Volumes, AnArchiveKeepsOwnersAndHolesAndCannotClimbOut) {
  OnHost(R"(truncate -s 1G holes; echo end >> holes; echo x > é; ln é hard; ln -s /etc out
tar cSf good.tar --format=pax --owner=7 --group=8 holes é hard; head -c 1000 good.tar > cut.tar
tar cPf up.tar --transform 's,^,../,' é; tar cf through.tar out out/hostname)");
  const auto archive = [&](const char* name) { return ReadFile(stack_.work_folder() / name); };
  volume_.Fetch("POST", "/files/unpack?path=d", archive("good.tar"));
  EXPECT_EQ(volume_.Fetch("GET", Format("/files?path=d/holes&offset={}", 1024_MiB - 1)),
            std::string("\0end\n", 5));
  EXPECT_EQ(FromJson<FileInfo>(volume_.Fetch("GET", "/files/stat?path=d/%C3%A9")).owner(), "7");
  EXPECT_LT(volume_.Latest().stored_bytes(), 64_KiB);

  EXPECT_THAT(Refusal("POST", "/files/unpack?path=d", archive("up.tar")), HasSubstr(".."));
  EXPECT_THAT(Refusal("POST", "/files/unpack?path=d", archive("through.tar")),
              HasSubstr("is not a folder"));
  EXPECT_THAT(Refusal("POST", "/files/unpack?path=d", archive("cut.tar")), HasSubstr("HTTP 400"));
  EXPECT_THAT(Refusal("PUT", "/files?path=d/../../x", "x"), HasSubstr("HTTP 400"));
  EXPECT_THAT(Refusal("PUT", "/files?path=d", "x"), HasSubstr("is a folder"));
  EXPECT_THAT(Refusal("PUT", "/files?path=x&version=1", "x"), HasSubstr("only the latest"));
  EXPECT_THAT(Refusal("DELETE", "/files?path=d"), HasSubstr("not empty"));
  EXPECT_THAT(Refusal("DELETE", "/files?path=/&recursive"), HasSubstr("cannot be removed"));
  EXPECT_THAT(Refusal("POST", "/files/move", R"({"from": "d", "to": "d/e"})"),
              HasSubstr("into itself"));
  EXPECT_THAT(Refusal("POST", "/restore", R"({"version": 9})"), HasSubstr("no version 9"));
  EXPECT_EQ(volume_.Latest().version(), 2);
}

TEST_F(Volumes, AreOneTenantsAndStayWhileAJobHasThem) {
  const std::string stranger = NewKey("other");
  EXPECT_EQ(stack_.Http("GET", "/v1/volumes/v/files/list?path=/", "", stranger).head.status, 404);
  EXPECT_THAT(ErrorOf([&] { stack_.Submit(volume_.In(Bash(":")), stranger); }),
              HasSubstr("there is no volume"));
  EXPECT_THAT(stack_.Http("POST", "/v1/sandboxes", volume_.SandboxJson(), stranger).body,
              HasSubstr("there is no volume"));
  QueueClient queue(stack_);
  queue.Publish(R"({"id": "j", "command": ["true"], "volumes": [{"name": "none", "path": "/v"}]})");
  EXPECT_THAT(queue.AwaitResult("j"),
              AllOf(HasSubstr("REJECTED"), HasSubstr("there is no volume")));

  const std::string job = StartAndAwaitOutput(volume_.In(Bash("touch /v/half; echo; sleep 999")));
  EXPECT_THAT(Refusal("DELETE", ""), HasSubstr("the job " + job));
  stack_.Http("POST", "/v1/jobs/" + job + "/cancel");
  EXPECT_EQ(stack_.Get(job, 60).result().outcome(), Result::CANCELLED);
  EXPECT_EQ(volume_.Latest().entries(), 0);
  EXPECT_EQ(stack_.Run(WithTimeout(volume_.In(Bash("touch /v/so-far; sleep 999")), 5s)).outcome(),
            Result::TIMED_OUT);
  EXPECT_EQ(volume_.Latest().entries(), 1);
  EXPECT_EQ(Refusal("DELETE", ""), "no error");
}

// Each job adds a line to two files, so a version that is not whole, or a job that counts twice,
// shows.
TEST_F(Volumes, RandomWritesAgreeWithAModelWhileWorkersAreKilled) {
  std::mt19937 chance(ParseNumber<uint32_t>(TestSetting("SEED")).value_or(1));
  const std::string canary = RandomHex(8);
  std::string log = canary + '\n';
  volume_.Put("one", log);
  volume_.Put("other", log);
  const SandboxHandle sandbox = Create(volume_.SandboxJson());
  std::string saved;
  for (int step = 0; step < 12; ++step) {
    sandbox.Sh(Format("echo {} >> /v/diary", step));
    sandbox.Save();
    saved += Format("{}\n", step);
    const uint32_t before = volume_.Latest().version();
    const std::string job =
        stack_
            .Submit(volume_.In(Bash(Format(
                "cd /v; echo {0} >> one; head -c 300K /dev/urandom > padding; echo {0} >> other",
                step))))
            .id();
    if (step % 3 == 2) {
      // At any moment, or else just when its writes are kept and its result may not be.
      const Time moment = Now() + (step % 2 == 0 ? chance() % 300 * 1ms : 1min);
      while (Now() < moment && volume_.Latest().version() == before) continue;
      RestartWorker(SIGKILL);
      const std::string version = Format("&version={}", volume_.Latest().version());
      EXPECT_EQ(volume_.Fetch("GET", "/files?path=one" + version),
                volume_.Fetch("GET", "/files?path=other" + version));
    }
    const Result result = stack_.Get(job, 120).result();
    log += Format("{}\n", step);
    ASSERT_EQ(result.outcome(), Result::EXITED) << result.error();
    ASSERT_EQ(volume_.Get("one") + volume_.Get("other") + volume_.Get("diary"),
              Format("{0}{0}{1}", log, saved))
        << "step " << step;
  }
  EXPECT_EQ(volume_.Latest().entries(), 4);
  EXPECT_EQ(OnHost(Format("grep -rl {} {} || true", canary,
                          ShellQuote((stack_.data_folder() / "blobs/chunks").native()))),
            "");
}

TEST_F(Volumes, RunTheExample) {
  EXPECT_EQ(OnHost("PATH=$(dirname $0):$PATH " BULKHEAD_SOURCE_DIR "/examples/volumes.sh"),
            "3 shards, 1500 words\n");
}

class VolumesInAQuota : public Volumes {
 protected:
  VolumesInAQuota() : Volumes("quota.max_stored_mib = 2") {}
};

TEST_F(VolumesInAQuota, RefuseNewWritesAndLoseNoneThatWereMade) {
  const SandboxHandle sandbox = Create(volume_.SandboxJson());
  EXPECT_EQ(
      stack_.Run(volume_.In(Bash("head -c 3M /dev/urandom > /v/over"))).volume_saves(0).version(),
      2);
  EXPECT_THAT(Refusal("PUT", "/files?path=more", "x"), HasSubstr("its quota is 2 MiB"));
  EXPECT_THAT(ErrorOf([&] { stack_.Submit(volume_.In(Bash(":"))); }),
              HasSubstr("its quota is 2 MiB"));
  QueueClient queue(stack_);
  queue.Publish(R"({"id": "j", "command": ["true"], "volumes": [{"name": "v", "path": "/v"}]})");
  EXPECT_THAT(queue.AwaitResult("j"), HasSubstr("its quota is 2 MiB"));
  EXPECT_EQ(stack_.Run(volume_.In(Bash("wc -c < /v/over"), /*read_only=*/true)).stdout(),
            "3145728\n");

  JobSpec inside = Bash("echo mine > /v/f");
  inside.set_sandbox_id(sandbox.id());
  const Result unsaved = stack_.Run(inside);
  EXPECT_EQ(unsaved.outcome(), Result::EXITED);
  ASSERT_EQ(unsaved.volume_saves_size(), 1);
  EXPECT_THAT(unsaved.volume_saves(0).error(), HasSubstr("its quota is 2 MiB"));
  EXPECT_THAT(ErrorOf([&] { sandbox.Fetch("DELETE", ""); }), HasSubstr("its quota is 2 MiB"));
  sandbox.Update(R"({"ttlMs": 1})");
  ASSERT_TRUE(Becomes(sandbox, Sandbox::PAUSED));
  EXPECT_THAT(ErrorOf([&] { sandbox.Fetch("DELETE", ""); }), HasSubstr("not saved"));

  stack_.Stop(SIGTERM);
  stack_.Configure("");
  stack_.Start();
  sandbox.Update(R"({"ttlMs": 0})");
  sandbox.Fetch("POST", "/volumes/save");
  EXPECT_EQ(volume_.Get("f"), "mine\n");
}

TEST(VolumesInS3, JobsThatReadTheSameFilesFetchThemOnceAndNothingElse) {
  const std::optional<Path> program = FindProgram("weed");
  if (!program) GTEST_SKIP() << "weed is not installed; tools/test_programs.sh installs it";
  IsolateNetwork();
  const Weed weed(*program);
  RunningStack stack({.arguments = {"--pool", "0"}, .config = Weed::Toml()});
  if (stack.Logs().find("load the whole of a snapshot") != std::string::npos)
    GTEST_SKIP() << "needs FUSE";
  const VolumeHandle volume(stack, "v");
  const size_t size = ParseNumber<size_t>(TestSetting("VOLUME_MIB")).value_or(20) * 1_MiB;
  volume.Put("read", RandomBytes(size));
  volume.Put("unread", RandomBytes(20_MiB));
  stack.Stop(SIGTERM);
  RemoveTree(stack.data_folder() / "blob-cache");
  stack.Start();

  std::vector<std::string> jobs(20);
  for (std::string& job : jobs)
    job = stack.Submit(WithTimeout(volume.In(Bash("cat /v/read | wc -c"), true), 5min)).id();
  for (const std::string& job : jobs)
    EXPECT_EQ(stack.Get(job, 300).result().stdout(), Format("{}\n", size));
  const std::string metrics = stack.Metrics("worker-1");
  const std::string_view name = "\nbulkhead_blob_cache_fetched_bytes_total ";
  const double fetched = std::stod(metrics.substr(metrics.find(name) + name.size()));
  std::puts(Format("Fetched {:.1f} MiB, for 20 jobs that read {}.", fetched / 1_MiB, size / 1_MiB)
                .c_str());
  EXPECT_THAT(fetched / static_cast<double>(size), AllOf(testing::Gt(1), testing::Lt(1.2)));
}

}  // namespace
}  // namespace bulkhead
