// Runs the programs in this folder, and the examples, against one stack.
#include "base/text/text.h"
#include "cli/api_client.h"
#include "model/config.h"
#include "schemas/sandbox.pb.h"
#include "tests/support/async.h"
#include "tests/support/isolation.h"
#include "tests/support/running_stack.h"

namespace bulkhead {
namespace {

class Agents : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    stack = std::make_unique<RunningStack>(
        StackSetup{.arguments = {"--pool", "0", "--resolve", "files.example.test=127.0.0.1",
                                 "--resolve", "api.example.test=127.0.0.1"},
                   .config = R"(
          [mcp]
          policy = "files"
          [gateway.policies.files]
          allow = [{ host = "files.example.test", ports = [8080] }]
        )"});
  }
  static void TearDownTestSuite() { stack.reset(); }

  // What tools/test_clients.sh installed.
  static Path Clients() { return Path(LoadConfig({}).storage().cache_dir()) / "clients"; }

  // What it printed. It finds `bulkhead` on its PATH.
  static std::string Succeed(const Path& interpreter, const Path& program) {
    Command command = stack->CliCommand({});
    command.argv = {interpreter, BULKHEAD_SOURCE_DIR / program};
    command.environment["PATH"].insert(0, Path(BULKHEAD_BINARY).parent_path().native() + ':');
    command.environment["NODE_PATH"] = Clients() / "node/node_modules";
    command.environment["PYTHONDONTWRITEBYTECODE"] = "1";
    const ProcessOutput output = Loop::Run(Capture(command));
    EXPECT_TRUE(output.status.ok()) << output.out << output.err << stack->Logs();
    return output.out;
  }
  static std::string RunPython(const Path& program) {
    return Succeed(Clients() / "python/bin/python", program);
  }

  static inline std::unique_ptr<RunningStack> stack;
};

TEST_F(Agents, NativeInterpreter) { RunPython("tests/agents/interpreter_test.py"); }

TEST_F(Agents, E2bInterpreterInPython) { RunPython("tests/agents/e2b_interpreter_test.py"); }

TEST_F(Agents, E2bInterpreterInJavaScript) {
  Succeed(Clients() / "node/bin/node", "tests/agents/e2b_interpreter_test.js");
}

TEST_F(Agents, Mcp) { RunPython("tests/agents/mcp_test.py"); }

TEST_F(Agents, OpenApiDescribesWhatIsServed) { RunPython("tests/agents/openapi_test.py"); }

TEST_F(Agents, NatsClientGetsItsResult) { RunPython("tests/agents/nats_test.py"); }

TEST_F(Agents, FireAndForgetExampleLeavesJobsThatFinish) {
  const std::string ids = RunPython("examples/fire_and_forget.py");
  std::vector<std::string> outputs;
  for (const std::string_view id : Split(Trim(ids), '\n')) {
    const auto is_known = [&] { return stack->Http("GET", JobPath(id)).head.status == 200; };
    ASSERT_TRUE(Eventually(is_known));
    outputs.push_back(stack->Cli({"result", std::string(id)}).out);
  }
  EXPECT_THAT(outputs, ElementsAre("1024\n", "1048576\n", "1073741824\n"));
}

TEST_F(Agents, ForkExampleKeepsOnlyTheBestFix) {
  const std::string report = RunPython("examples/try_three_fixes.py");
  ASSERT_THAT(report, StartsWith("as it was: 2 of 4\nsort first: 3 of 4\ntake the mean: 3 of 4\n"
                                 "average two: 4 of 4\nkept 'average two' in sandbox "));
  const std::string kept(Trim(report.substr(report.rfind(' '))));
  const auto left = FromJson<SandboxList>(stack->Http("GET", "/v1/sandboxes").body);
  ASSERT_EQ(left.sandboxes_size(), 1);
  EXPECT_EQ(left.sandboxes(0).id(), kept);
  EXPECT_EQ(stack->Cli({"sandbox", "eval", kept, "median([1, 2])"}).out, "1.5\n");
  EXPECT_THAT(stack->Cli({"sandbox", "delete", kept}).out, HasSubstr("DELETED"));
}

}  // namespace
}  // namespace bulkhead
