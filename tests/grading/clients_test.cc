// The clients of sdk/, as tools/test_clients.sh has installed them.
#include "model/config.h"
#include "tests/grading/shared_stack.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

class Clients : public SharedStackTest {
 protected:
  // With none of the stack's variables, so the client has to find it.
  std::string Run(const Path& file, const std::string& code,
                  const std::vector<std::string>& arguments = {}) {
    const Path clients = Path(LoadConfig({}).storage().cache_dir()) / "clients";
    const TemporaryFolder home;
    std::filesystem::create_directory_symlink(stack_.data_folder(), home / "bulkhead");
    std::filesystem::create_directory_symlink(clients / "sdk/node_modules", home / "node_modules");
    WriteFile(home.path() / file, code);
    Command command{
        .argv = {clients / (file.extension() == ".py" ? "sdk/bin/python" : "node/bin/node"), file},
        .environment = {{"XDG_DATA_HOME", home.path()}, {"http_proxy", "http://127.0.0.1:1"}},
        .folder = home.path()};
    command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
    const ProcessOutput output = Await(Capture(command));
    EXPECT_TRUE(output.status.ok()) << output.out << output.err;
    return output.out;
  }

  static Path Source(const Path& file) { return BULKHEAD_SOURCE_DIR / file; }

  static std::string BlockOf(const Path& page, const std::string& language) {
    const std::string text = ReadFile(Source(page));
    const size_t start = text.find('\n', text.find("```" + language + '\n'));
    return text.substr(start, text.find("```", start) - start);
  }
};

TEST_F(Clients, RunTheExamplesOfTheReadme) {
  EXPECT_EQ(Run("readme.py", BlockOf("README.md", "python")), "42\n['ACCEPTED', 'WRONG_ANSWER']\n");
  EXPECT_EQ(Run("readme.mjs", BlockOf("README.md", "js")), "42\n\n");
}

TEST_F(Clients, PythonDoesAllThatItsPageSays) {
  Run("all.py", ReadFile(Source("tests/grading/client.py")));
}

TEST_F(Clients, TypeScriptDoesAllThatItsPageSays) {
  Run("all.mjs", ReadFile(Source("tests/grading/client.mjs")));
}

TEST_F(Clients, TheExampleGraderReportsPassAtK) {
  EXPECT_THAT(
      Run("grade.py", ReadFile(Source("examples/grader/grade.py")),
          {Source("examples/grader/problems.jsonl"), Source("examples/grader/samples.jsonl"), "-k",
           "1,2", "--timeout-ms", std::to_string(Patiently(10s) / 1ms)}),
      testing::EndsWith("pass@1 0.375\npass@2 0.667\n"));
}

}  // namespace
}  // namespace bulkhead
