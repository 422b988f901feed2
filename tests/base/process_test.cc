#include "base/io/process.h"

#include "base/bytes.h"
#include "base/io/fd_stream.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(Process, PipesMoreThanAPipeHolds) {
  const std::string input(1_MiB, 'x');
  const ProcessOutput output = Await(Capture(
      {.argv = {"sh", "-c", "cat; echo $A >&2; exit 3"}, .environment = {{"A", "b"}}}, input));
  EXPECT_TRUE(output.out == input);
  EXPECT_EQ(output.err, "b\n");
  EXPECT_EQ(output.status.code, 3);
}

TEST(Process, StartsWithDefaultSignals) {
  EXPECT_EQ(Await(Capture({.argv = {"sh", "-c", "kill -PIPE $$"}})).status.signal, 13);
}

TEST(Process, InheritsNoDescriptorThatOurOwnParentLeftOpen) {
  const Fd stray(dup(STDERR_FILENO));  // Unlike ours, it is not marked to be closed.
  const std::string path = Format("/proc/self/fd/{}", stray.get());
  ASSERT_TRUE(Exists(path));
  EXPECT_EQ(Await(Capture({.argv = {"test", "-e", path}})).status.code, 1);
}

TEST(Process, SaysWhenThereIsNoSuchProgram) {
  EXPECT_THAT(ErrorOf([] { Process({.argv = {"zz_absent"}}); }),
              StartsWith(R"(NOT_FOUND: cannot run "zz_absent")"));
}

TEST(Process, TakesItsDescendantsWithIt) {
  Pipe pipe;
  std::optional<Process> process(
      Command{.argv = {"sh", "-c", "sleep 999 & echo up; wait"}, .fds = {{1, pipe.writer.get()}}});
  pipe.writer = Fd();
  FdStream output(std::move(pipe.reader));
  ASSERT_EQ(Await(output.Read()), "up\n");
  process.reset();
  EXPECT_EQ(Await(output.Read()), "");  // Only once `sleep` has let go of the pipe too.
}

}  // namespace
}  // namespace bulkhead
