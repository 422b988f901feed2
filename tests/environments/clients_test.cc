#include "tests/builds/local_registry.h"
#include "tests/e2b/e2b_test.h"

namespace bulkhead {
namespace {

std::string RunFramework(const RunningStack& stack, const std::string& file,
                         const std::string& clients) {
  return RunClient(stack, "tests/environments/" + file, {},
                   {{"CLIENTS", clients}, {"HOME", stack.work_folder()}});
}

class Harbor : public BuildTest {
 protected:
  Harbor() : BuildTest({.config = "memory_mib = 1200"}) {}
};

TEST_F(Harbor, FiveTrialsWithRoomForTwoAllEarnTheirReward) {
  EXPECT_EQ(RunFramework(stack_, "harbor_job.py", "frameworks"), "[1.0, 1.0, 1.0, 1.0, 1.0]\n");
  EXPECT_THAT(stack_.Metrics("api"), HasSubstr(R"(sandboxes",status="429")"));
}

class Frameworks : public BuildTest {};

TEST_F(Frameworks, Inspect) { RunFramework(stack_, "inspect_task.py", "frameworks"); }

TEST_F(Frameworks, OpenAiAgents) { RunFramework(stack_, "openai_agent.py", "openai"); }

// The first use of this template takes an emulator longer than E2B's SDK waits.
class CodeInterpreter : public BuildTest {
 protected:
  CodeInterpreter() : BuildTest({.vmm = "gvisor"}) {}
};

TEST_F(CodeInterpreter, HasTheLibrariesAndLanguagesOfE2bs) {
  RunFramework(stack_, "languages.py", "python");
}

TEST_F(CodeInterpreter, ServesSmolagents) { RunFramework(stack_, "smol_agent.py", "frameworks"); }

class Browser : public BuildTest {};

TEST_F(Browser, OpensAPreviewWithItsAssetsRedirectsCookiesAndWebSocket) {
  const auto sandbox = SandboxHandle::Create(stack_);
  sandbox.Fetch("PUT", "/files?path=web_app.py",
                ReadFile(BULKHEAD_SOURCE_DIR "/tests/environments/web_app.py"));
  sandbox.Spawn("python3 web_app.py");
  sandbox.Sh("until curl -s localhost:5000/style.css; do sleep 0.2; done");
  const std::string url(Trim(stack_.Cli({"sandbox", "url", sandbox.id(), "5000"}).out));
  std::vector<std::string> argv = {"chromium",
                                   "--headless",
                                   "--disable-gpu",
                                   "--no-first-run",
                                   "--disable-background-networking",
                                   "--user-data-dir=" + (folder_ / "profile").native(),
                                   "--dump-dom",
                                   url};
  if (geteuid() == 0) argv.insert(argv.begin() + 1, "--no-sandbox");
  const ProcessOutput page = Await(Capture({.argv = argv, .environment = CleanEnvironment()}));
  EXPECT_THAT(page.out, HasSubstr("<p>/app|session=7|rgb(1, 2, 3)|echo of session=7</p>"))
      << page.err;
}

}  // namespace

}  // namespace bulkhead
