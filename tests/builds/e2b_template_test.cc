#include "tests/builds/build_test.h"
#include "tests/e2b/e2b_test.h"

namespace bulkhead {
namespace {

class E2bTemplates : public BuildTest {};

TEST_F(E2bTemplates, TheSdkBuildsTagsUsesAndDeletesOne) {
  Write("site/a/page", "hello\n");
  Write("one.txt", "");
  RunClient(stack_, "tests/builds/e2b_template.py");
}

}  // namespace
}  // namespace bulkhead
