#include <fcntl.h>

#include <csignal>

#include "base/io/fd_stream.h"
#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

// The command line's standard input is a pipe that the test keeps open.
class PipedInput : public StackTest {
 protected:
  Process Start(std::vector<std::string> arguments) {
    Command command = stack_.CliCommand(std::move(arguments));
    const Fd output = OpenFile(stack_.work_folder() / "out", O_WRONLY | O_CREAT | O_TRUNC);
    command.fds = {{0, pipe_.reader.get()}, {1, output.get()}};
    return Process(command);
  }
  std::string Printed() const { return ReadFile(stack_.work_folder() / "out"); }
  bool Prints(const std::string& text) const {
    return Eventually([&] { return Printed().ends_with(text); });
  }
  void Type(std::string_view text) const { WriteAll(pipe_.writer.get(), text); }

  Pipe pipe_;
};

TEST_F(PipedInput, ReachesAJobHoweverLateItComesAndDelaysNoneThatIgnoresIt) {
  EXPECT_TRUE(Await(Start({"run", "-c", "print(1)"}).Wait()).ok());

  Process run = Start({"run", "-c",
                       "import sys; print('ready', flush=True); print(input(), flush=True); "
                       "print(sys.stdin.read())"});
  ASSERT_TRUE(Prints("ready\n"));
  Type("hi\n");
  ASSERT_TRUE(Prints("hi\n"));
  Type("the rest");
  pipe_.writer = {};
  EXPECT_TRUE(Await(run.Wait()).ok());
  EXPECT_EQ(Printed(), "ready\nhi\nthe rest\n");
}

TEST_F(PipedInput, FollowsASubmittedJobIntoItsNextAttempt) {
  ASSERT_TRUE(
      Await(Start({"submit", "-c", "print(input(), flush=True); print(input())"}).Wait()).ok());
  const std::string id(Trim(Printed()));
  Type("one\n");
  ASSERT_TRUE(Eventually([&] { return stack_.Cli({"logs", id}).out == "one\n"; }));
  for (const pid_t vmm : stack_.Vmms()) kill(vmm, SIGKILL);
  ASSERT_TRUE(Eventually([&] { return stack_.Get(id).attempts() == 2; }));
  Type("two\n");
  EXPECT_EQ(stack_.Get(id, 60).result().stdout(), "one\ntwo\n");
}

}  // namespace
}  // namespace bulkhead
