// What MCP promises beyond one api and one run. tests/agents/mcp_test.py has the rest.
#include "base/bytes.h"
#include "cli/stack/data_folder.h"
#include "model/config.h"
#include "tests/e2e/stack_test.h"
#include "tests/support/sandbox_handle.h"

namespace bulkhead {
namespace {

std::string ToolCall(std::string_view tool, std::string_view arguments) {
  return Format(
      R"({{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{}","arguments":{}}}}})",
      tool, arguments);
}

using Mcp = StackTest;

TEST_F(Mcp, ACallIsCancelledThroughAnotherApi) {
  const Endpoint second{"127.0.0.1", PickFreePort()};
  Command command{.argv = {BulkheadBinary(), "api"}};
  const std::string variables =
      ReadFile(Format("/proc/{}/environ", stack_.Members().at("api").pid));
  for (const std::string_view each : Split(variables, '\0')) {
    if (!each.empty()) command.environment.emplace(Cut(each, '='));
  }
  command.environment[ConfigVariable("api.listen")] = second.ToString();
  command.environment[ConfigVariable("monitor.listen")] = "127.0.0.1:0";
  const Process api(command);
  HttpClient to_second(second);
  ASSERT_TRUE(Eventually([&] { return !Await(Failure(to_second.Fetch({"GET", "/healthz"}))); }));

  const SandboxHandle sandbox =
      SandboxHandle::Create(stack_, R"({"metadata":{"createdBy":"mcp"}})");
  RequestHead head{"POST", "/mcp"};
  head.headers.Add("Authorization", "Bearer " + stack_.variable("BULKHEAD_API_KEY"));
  head.headers.Add("Mcp-Session-Id", "ours");
  HttpClient to_first(Url::Parse(stack_.variable("BULKHEAD_URL"), "http", 80).endpoint);
  const auto call = Await(to_first.Send(
      head,
      ToolCall("run_code",
               Format(R"({{"sandbox_id":"{}","language":"bash","code":"touch begun; sleep 999"}})",
                      sandbox.id()))));
  sandbox.Sh("until [ -e begun ]; do sleep 0.1; done");

  Await(to_second.Fetch(
      head, R"({"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}})"));
  EXPECT_THAT(Await(call->reader.ReadWholeBody(1_MiB)), Not(HasSubstr("data:")));
}

TEST(McpWithoutAStack, KeepsItsSandboxesBetweenRuns) {
  const TemporaryFolder data;
  const auto call = [&](std::string_view tool, std::string_view arguments) {
    Command command{.argv = {BulkheadBinary(), "mcp"}, .environment = CleanEnvironment()};
    command.environment[ConfigVariable("storage.data_dir")] = data.path();
    const ProcessOutput output = Await(Capture(command, ToolCall(tool, arguments) + '\n'));
    EXPECT_THAT(output.out, HasSubstr(R"("isError":false)")) << output.err;
    return output.out;
  };
  call("create_sandbox", R"({"name":"plum","template":"base"})");
  EXPECT_THAT(call("list_sandboxes", "{}"), HasSubstr(R"("name":"plum")"));
}

}  // namespace
}  // namespace bulkhead
