#include "tests/e2b/e2b_test.h"

#include "model/config.h"

namespace bulkhead {

std::string RunClient(const RunningStack& stack, const Path& file,
                      const std::vector<std::string>& arguments, Environment more) {
  const Path clients = Path(LoadConfig({}).storage().cache_dir()) / "clients";
  const bool is_python = file.extension() == ".py";
  const Path python = more.try_emplace("CLIENTS", "python").first->second;
  const Path program = clients / (is_python ? python / "bin/python" : "node/bin/node");
  if (!Exists(program)) Fail(Code::kNotFound, "run tools/test_clients.sh {}", clients.native());
  Command command{.argv = {"sh", "-c", R"(. "$0" && exec "$@")", stack.data_folder() / "env",
                           program, BULKHEAD_SOURCE_DIR / file},
                  .environment = std::move(more),
                  .folder = stack.work_folder()};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  command.environment.insert({{"PATH", "/usr/bin:/bin"},
                              {"NODE_PATH", clients / "node/node_modules"},
                              {"PYTHONDONTWRITEBYTECODE", "1"}});
  const ProcessOutput output = Loop::Run(WithDeadline(30min, "a client", Capture(command)));
  EXPECT_TRUE(output.status.ok()) << output.out << output.err;
  return output.out;
}

}  // namespace bulkhead
