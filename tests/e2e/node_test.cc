// A parked Node must behave as one that is started for the job.
#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

// /proc keeps the variables that a process began with.
constexpr const char* kSayIfParked =
    "process.stdout.write(require('fs').readFileSync('/proc/self/environ', 'utf8')"
    ".includes('park.js') ? 'parked' : 'fresh');";

JobSpec Node(const std::string& code) {
  JobSpec spec;
  spec.set_language("javascript");
  spec.set_code(code);
  return spec;
}

class ParkedNode : public StackTest {
 protected:
  ParkedNode() { Run(Node("0")); }

  // The one slot is then the one that replaced a JavaScript job's.
  Result Run(const JobSpec& spec) {
    stack_.AwaitFullPool();
    return stack_.Run(spec);
  }
};

TEST_F(ParkedNode, ServesTheNextJobUnlessThatWouldStartItOtherwise) {
  EXPECT_EQ(Run(Node(kSayIfParked)).stdout(), "parked");
  JobSpec spec = Node(kSayIfParked);
  (*spec.mutable_env())["TZ"] = "Asia/Tokyo";
  EXPECT_EQ(Run(spec).stdout(), "fresh");
  spec = Node("console.log(typeof require)");
  AddFile(spec, "package.json", R"({"type": "module"})");
  EXPECT_EQ(Run(spec).stdout(), "undefined\n");

  const Result other = Run(Bash("pgrep -c -r D,R,S node"));
  EXPECT_TRUE(other.timings().pool_hit());
  EXPECT_EQ(other.stdout(), "0\n");
  EXPECT_EQ(Run(Node(kSayIfParked)).stdout(), "fresh");
}

TEST_F(ParkedNode, StartsInTheSameStateAndFailsTheSameWay) {
  JobSpec spec = Node(R"js(
    const fs = require("fs"), { Worker } = require("worker_threads");
    console.log(process.argv, process.execArgv, Object.entries(process.env).sort(), process.title);
    console.log(Object.keys(require.cache), Object.keys(globalThis), require.main === module);
    console.log(fs.readFileSync(0, "utf8"), require("./own"), process.getActiveResourcesInfo());
    console.log(Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 500);
    new Worker("console.log('in a thread')", { eval: true }).on("exit", () => null.field);)js");
  spec.add_args("an \"argument\"\né");
  spec.set_stdin("input");
  (*spec.mutable_env())["MINE"] = "a=b\n";
  AddFile(spec, "own.js", "module.exports = 'own'");
  JobSpec fresh = spec;
  AddFile(fresh, "sub/package.json", "{}");

  const Result parked = Run(spec);
  const Result expected = Run(fresh);
  EXPECT_THAT(expected.stdout(), HasSubstr("true\nin a thread\n"));
  EXPECT_EQ(parked.stdout(), expected.stdout());
  EXPECT_EQ(parked.stderr(), expected.stderr());
  EXPECT_EQ(parked.exit_code(), 1);
}

TEST_F(ParkedNode, DecidesWhatIsAModuleAndHasRandomNumbersOfItsOwn) {
  const std::string module =
      R"(import { readFileSync } from "fs"; import { randomUUID } from "crypto";
    console.log(readFileSync("/proc/self/environ", "utf8").includes("park.js"), process.argv[1]);
    console.log(Math.random()); console.log(randomUUID());)";
  const std::string first = Run(Node(module)).stdout();
  const std::string second = Run(Node(module)).stdout();
  ASSERT_THAT(first, StartsWith("true /home/user/main.mjs\n"));
  ASSERT_THAT(second, StartsWith("true /home/user/main.mjs\n"));
  for (const size_t line : {1, 2})
    EXPECT_NE(Split(first, '\n').at(line), Split(second, '\n').at(line));
  EXPECT_EQ(Run(Node(Format("#!/usr/bin/node\n// await\n{}", kSayIfParked))).stdout(), "parked");
}

}  // namespace
}  // namespace bulkhead
