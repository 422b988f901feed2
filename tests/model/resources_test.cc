#include "model/resources.h"

#include "model/capacity.h"
#include "model/quota.h"
#include "model/sandbox_spec.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(Resources, SizesOutsideWhatAVmCanHaveAreRefusedByField) {
  const auto refusal = [](Resources size) { return ErrorOf([&] { CheckSize(size); }); };
  EXPECT_EQ(refusal({}), "no error");
  EXPECT_EQ(refusal(kLargestMachine), "no error");
  EXPECT_THAT(refusal({.vcpus = 33}), HasSubstr(R"("vcpus" must be from 1 to 32)"));
  EXPECT_THAT(refusal({.memory_mib = 64}), HasSubstr(R"("memoryMib" must be from 192)"));
  EXPECT_THAT(refusal({.memory_mib = 513}), HasSubstr("even"));
  EXPECT_THAT(refusal({.disk_mib = UINT32_MAX}), HasSubstr("diskMib"));
}

TEST(Capacity, AWorkerRunsAsManyJobsAsItsScarcestResourceAllows) {
  Config::Worker worker;
  worker.set_max_jobs(100);
  worker.set_memory_mib(1 << 20);
  worker.set_cores(2);
  EXPECT_EQ(JobLimit(worker), 32);
  worker.set_disk_mib(4096);
  EXPECT_EQ(JobLimit(worker), 8);
  worker.set_memory_mib(1300);
  EXPECT_EQ(JobLimit(worker), 2);
  worker.set_disk_mib(1);
  EXPECT_EQ(JobLimit(worker), 1);
  EXPECT_EQ(LargestIn({64, 901, 8000}, 2000), (Resources{32, 804, 2000}));
}

TEST(Quota, AZeroIsNoLimit) {
  Quota quota;
  const Resources size{2, 512, 2048};
  EXPECT_GT(MostVms(quota, size), 1'000'000);
  quota.set_max_vcpus(9);
  EXPECT_EQ(MostVms(quota, size), 4);
  quota.set_max_disk_mib(2047);
  EXPECT_THAT(ErrorOf([&] { RequireWithinQuota(quota, size); }),
              HasSubstr("9 vCPUs and 2047 MiB of disk"));
}

TEST(SandboxSize, OnlyARebootChangesMoreThanTheDiskAndNoDiskShrinks) {
  SnapshotNeeds needs;
  SetSize(needs, {1, 512, 2048});
  const Resources wanted{2, 256, 4096};
  EXPECT_EQ(SizeAtStart(wanted, needs, /*reboots=*/true), (Resources{2, 256, 2048}));
  EXPECT_THAT(ErrorOf([&] { CheckDiskChange(needs, 4096, /*reboots=*/false); }),
              HasSubstr("cannot grow"));
  needs.set_disk_grows(true);
  EXPECT_EQ(SizeAtStart(wanted, needs, /*reboots=*/false), (Resources{1, 512, 4096}));
  EXPECT_THAT(ErrorOf([&] { CheckDiskChange(needs, 1024, /*reboots=*/false); }),
              HasSubstr("at least 2048"));
}

}  // namespace
}  // namespace bulkhead
