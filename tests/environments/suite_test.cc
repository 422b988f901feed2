#include "base/bytes.h"
#include "tests/builds/local_registry.h"
#include "worker/machines/eviction.h"

namespace bulkhead {
namespace {

// As an evaluation suite brings them: each with 1 MiB of its own, on one base.
class ManyTemplates : public RegistryTest {
 protected:
  static constexpr uint64_t kBudget = 256_MiB;

  ManyTemplates()
      : RegistryTest(
            {.vmm = "gvisor", .config = Format("[templates]\ncache_mib = {}", kBudget / 1_MiB)}) {}

  uint64_t BytesCached() const {
    const Path worker = *std::filesystem::directory_iterator(stack_.data_folder() / "workers");
    uint64_t bytes = 0;
    for (const CachedFile& file : ListCachedFiles({worker / "templates", worker / "snapshots"}))
      bytes += file.bytes;
    return bytes;
  }
};

TEST_F(ManyTemplates, TwoHundredStayWithinTheWorkersBudgetAndAllStillRun) {
  MakeBusyboxImage();
  StartRegistry();
  PushBusybox("tiny:1");
  std::vector<double> milliseconds;
  uint64_t most = 0;
  for (int number = 1; number <= 200; ++number) {
    Write(
        "Dockerfile",
        Format("FROM git.test:5000/tiny:1\nRUN echo {} >number; head -c 1048576 /dev/urandom >own",
               number));
    const Stopwatch stopwatch;
    Build({Format("task-{}", number), "--allow", "git.test:5000"});
    milliseconds.push_back(Milliseconds(stopwatch.Elapsed()));
    most = std::max(most, BytesCached());
  }
  const auto around = [&](int last) {
    std::vector<double> some(milliseconds.begin() + last - 11, milliseconds.begin() + last);
    std::ranges::sort(some);
    return some[5];
  };
  std::printf(
      "Medians of 11 builds: %.0f ms around the 20th, %.0f ms up to the 200th. At most %d MiB.\n",
      around(25), around(200), static_cast<int>(most / 1_MiB));
  EXPECT_LE(most, kBudget);
  for (const int number : {1, 100, 200})
    EXPECT_EQ(Output(Shell(Format("task-{}", number), "cat number")), Format("{}\n", number));
}

}  // namespace

}  // namespace bulkhead
