#include "dispatcher/retry_queue.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

SandboxKey KeyNamed(const std::string& id) { return {Tenant("t"), SandboxId(id)}; }

TEST(RetryQueue, ThoseThatKeepFailingHoldUpNeitherANewOneNorEachOther) {
  std::map<std::string, int> tries;
  RetryQueue queue("test", [&](const SandboxKey& key) -> Task<> {
    const int count = ++tries[key.id.str()];
    if (key.id.str() == "sound") co_return;
    if (count > 2) co_await Forever();
    Fail(Code::kUnavailable, "no worker has room");
  });
  const auto round = [&] {
    for (int i = 10; i < 30; ++i) queue.Want(KeyNamed(Format("broken-{}", i)));
    queue.StartWhatIsDue();
  };
  ASSERT_TRUE(Eventually([&] { return round(), tries["broken-17"] == 3; }));
  EXPECT_EQ(tries["broken-29"], 2);

  queue.Want(KeyNamed("sound"));
  round();
  EXPECT_TRUE(Eventually([&] { return tries["sound"] == 1; }));
}

}  // namespace
}  // namespace bulkhead
