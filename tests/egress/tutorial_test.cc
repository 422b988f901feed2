// The commands of docs/guides/tutorial.md, as they are written.
#include <regex>

#include "tests/egress/egress_test.h"

namespace bulkhead {
namespace {

using Tutorial = EgressTest;

TEST_F(Tutorial, WorksFromItsFirstCommandToItsLast) {
  const std::string page = ReadFile(BULKHEAD_SOURCE_DIR "/docs/guides/tutorial.md");
  const std::regex block("```bash\n([^`]*)```");
  std::string script;
  for (std::sregex_iterator each(page.begin(), page.end(), block), end; each != end; ++each)
    script += each->str(1);
  MakeFolder(stack_.work_folder() / "build");
  std::filesystem::create_symlink(BulkheadBinary(), stack_.work_folder() / "build/bulkhead");
  WriteFile(stack_.work_folder() / "LICENSE", "a\nb\nc\n");

  Command command = stack_.CliCommand({});
  command.argv = {"bash", "-ec", script};
  const ProcessOutput output = Await(Capture(command));
  EXPECT_TRUE(output.status.ok()) << output.err;
  for (const char* printed :
       {"42\n3\ndone\n", "notes.txt\n", "first\nfirst\n", "other.example.com"})
    EXPECT_THAT(output.out, testing::HasSubstr(printed));
}

}  // namespace
}  // namespace bulkhead
