#include "worker/backends/choice.h"

#include "model/config.h"
#include "templates/image.h"
#include "tests/support/async.h"
#include "tests/support/running_stack.h"

namespace bulkhead {
namespace {

// As in a new pod, whose image came with the package.
TEST(VmmChoice, DoesNotHoldAMissingCacheFolderAgainstATrial) {
  Config config = LoadConfig({});
  const Image image = FindBaseImage(config.storage().cache_dir()).value();
  const TemporaryFolder folder;
  config.mutable_storage()->set_cache_dir(folder / "not/yet");
  config.mutable_worker()->set_accelerator(Config::Worker::tcg);
  config.mutable_gvisor()->set_binary(BulkheadBinary().replace_filename("runsc"));
  const VmmChoice choice = Await(ChooseVmm(config, image, folder / "jails"));
  EXPECT_TRUE(choice.runsc) << choice.why_not_gvisor;
}

}  // namespace
}  // namespace bulkhead
