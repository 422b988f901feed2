#include "base/io/process.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(LayerCheck, RefusesAnIncludeThatPointsUpOrSideways) {
  const TemporaryFolder tree;
  for (const char* folder : {"api", "base"}) MakeFolder(tree / folder);
  WriteFile(tree / "api/a.cc", "#include \"store/records/jobs.h\"\n#include \"worker/worker.h\"\n");
  WriteFile(tree / "base/b.h", "#include <store/records/jobs.h>\n");
  const ProcessOutput check = Await(
      Capture({.argv = {"python3", BULKHEAD_SOURCE_DIR "/tools/check_layers.py", tree.path()}}));
  EXPECT_EQ(check.err,
            "api/a.cc:2: api/ may not use worker/\nbase/b.h:1: base/ may not use store/\n");
  EXPECT_FALSE(check.status.ok());
}

}  // namespace
}  // namespace bulkhead
