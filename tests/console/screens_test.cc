// Each of these runs a file of tests that drive the browser.
#include "model/config.h"
#include "tests/e2b/e2b_test.h"
#include "tests/egress/egress_test.h"

namespace bulkhead {
namespace {

class Console : protected MockInternet, public StackTest {
 protected:
  explicit Console(const std::string& vmm = "")
      : StackTest(vmm.empty() ? SetupWith("") : On(vmm, SetupWith(""))) {}

  void Browse(const std::string& name) {
    EXPECT_TRUE(Eventually([this] { return stack_.Logs().find("#ticket=") != std::string::npos; }));
    Environment variables = {
        {"BULKHEAD", BulkheadBinary()},
        {"HOME", stack_.work_folder()},
        {"UP_PRINTED", stack_.Logs()},
        {"SDK_PYTHON", Path(LoadConfig({}).storage().cache_dir()) / "clients/sdk/bin/python"}};
    if (const char* folder = getenv("BULKHEAD_TEST_SCREENSHOTS")) variables["SCREENSHOTS"] = folder;
    RunClient(stack_, Format("tests/console/{}.mjs", name), {}, variables);
  }
};

// A template is built in seconds there.
class ConsoleOnGvisor : public Console {
 protected:
  ConsoleOnGvisor() : Console("gvisor") {}
};

TEST_F(Console, SignsInOnceAndShowsEachRoleWhatItMayDo) { Browse("access"); }
TEST_F(Console, ShowsAndRunsJobsAndBatches) { Browse("jobs"); }
TEST_F(Console, StepsIntoSandboxesAndTheirHistory) { Browse("sandboxes"); }
TEST_F(Console, FollowsTheNetworkAndAllowsAHost) { Browse("network"); }
TEST_F(Console, KeepsWhatAHostileGuestMakesAsData) { Browse("hostile"); }
TEST_F(ConsoleOnGvisor, ManagesTemplatesVolumesSecretsKeysAndTenants) { Browse("resources"); }

}  // namespace
}  // namespace bulkhead
