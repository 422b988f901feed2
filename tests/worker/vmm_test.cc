#include <list>
#include <set>

#include "model/config.h"
#include "tests/support/async.h"
#include "worker/backends/firecracker/firecracker.h"
#include "worker/backends/host_cpu.h"
#include "worker/backends/jail/host_checks.h"
#include "worker/backends/jail/vm_user.h"

namespace bulkhead {
namespace {

TEST(FirecrackerVersion, IsReadFromTheFirstLineAndComparedByNumber) {
  const auto parse = FirecrackerVersion::Parse;
  EXPECT_EQ(parse("Firecracker v1.16.1\n\nexiting successfully").value().ToString(), "1.16.1");
  EXPECT_EQ(parse("Jailer v1.17.0-dev\n").value().ToString(), "1.17.0");
  EXPECT_TRUE(parse("Firecracker v1.9.1").value() < parse("Firecracker v1.16.0").value());
  for (const char* text : {"", "Firecracker", "Firecracker 1.16.1", "x v1.16", "x v1.b.1"})
    EXPECT_FALSE(parse(text)) << text;
}

TEST(FirecrackerProgram, MustBeFirecrackerAndComeWithItsOwnJailer) {
  const TemporaryFolder folder;
  const auto find = [&](const std::string& vmm_says, const std::string& jailer_says) {
    Config::Firecracker config;
    config.set_binary(folder / "vmm");
    config.set_jailer(folder / "jailer");
    WriteFile(config.binary(), "#!/bin/sh\necho " + vmm_says, 0700);
    WriteFile(config.jailer(), "#!/bin/sh\necho " + jailer_says, 0700);
    return ErrorOf(FirecrackerProgram::Find(config));
  };
  EXPECT_EQ(find("Firecracker v2.0.0", "Jailer v2.0.0"), "no error");
  EXPECT_THAT(find("Firecracker v1.17.0", "Jailer v1.16.1"), HasSubstr("not that of Firecracker"));
  EXPECT_THAT(find("Jailer v1.16.1", "Jailer v1.16.1"), HasSubstr("is not Firecracker"));
}

TEST(FirecrackerSnapshots, NeedTheirFormatAndHostKernelUnlessTheFirstReleaseMadeThem) {
  const TemporaryFolder folder;
  const auto jailer = Await(Jailer::Open(LoadConfig({}, {}).jail(), folder.path()));
  const auto firecracker = [&](const char* version, const char* format) {
    Config::Firecracker config;
    config.set_binary(folder / "vmm");
    config.set_jailer(folder / "jailer");
    WriteFile(
        config.binary(),
        Format("#!/bin/sh\n[ $1 = --version ] && echo Firecracker {} || echo {}", version, format),
        0700);
    WriteFile(config.jailer(), Format("#!/bin/sh\necho Jailer {}", version), 0700);
    return NewFirecracker(Await(FirecrackerProgram::Find(config)), {}, {}, *jailer);
  };
  const auto vmm = firecracker("v1.16.1", "v10.0.0");
  EXPECT_THAT(vmm->fingerprint(), testing::EndsWith("host kernel " + HostKernelSeries()));
  EXPECT_THAT(firecracker("v1.16.2", "v10.0.0")->Restorable(),
              testing::Contains(vmm->fingerprint()));
  EXPECT_THAT(firecracker("v1.16.2", "v11.0.0")->Restorable(),
              Not(testing::Contains(vmm->fingerprint())));

  const std::string first = Format("firecracker 1.16; kvm on {}; layout 1", HostCpu("model name"));
  EXPECT_THAT(vmm->Restorable(), testing::Contains(first));
  EXPECT_THAT(vmm->Restorable(), testing::UnorderedElementsAre(first, vmm->fingerprint()));
  EXPECT_THAT(firecracker("v1.17.0", "v11.0.0")->Restorable(), Not(testing::Contains(first)));
}

TEST(CpuTemplate, TakesThePlaceOfTheCpuModelInWhatASnapshotNeeds) {
  const TemporaryFolder folder;
  const auto from_file = [&](std::string_view json) {
    WriteFile(folder / "cpu.json", json);
    return CpuTemplate::Load(folder / "cpu.json").Fingerprint();
  };
  EXPECT_THAT(CpuTemplate::Load("").Fingerprint(), Not(HasSubstr("template")));
  EXPECT_THAT(CpuTemplate::Load("T2S").Fingerprint(), HasSubstr("template T2S"));
  EXPECT_EQ(from_file(R"({"msr_modifiers": []})"), from_file("{ \"msr_modifiers\" : [ ] }\n"));
  EXPECT_NE(from_file(R"({"msr_modifiers": []})"), from_file("{}"));
  EXPECT_THAT(ErrorOf([&] { from_file("T2"); }), HasSubstr("not a JSON object"));
  EXPECT_THAT(ErrorOf([] { CpuTemplate::Load("t2"); }), HasSubstr("one of C3, T2,"));
}

TEST(VmUser, IsNobodyElsesUntilItIsDestroyed) {
  const TemporaryFolder folder;
  const UserRange range(5000, 3);
  std::list<VmUser> users;
  std::set<uid_t> ids;
  for (int i = 0; i < 3; ++i) ids.insert(users.emplace_back(range, folder / "ledger").id());
  EXPECT_THAT(ids, ElementsAre(5000, 5001, 5002));
  EXPECT_THAT(ErrorOf([&] { users.emplace_back(range, folder / "ledger"); }),
              HasSubstr("raise jail.uid_count"));
  const uid_t freed = users.front().id();
  users.pop_front();
  EXPECT_EQ(VmUser(range, folder / "ledger").id(), freed);
}

TEST(UserRange, NeverHoldsOrWrapsAroundToRoot) {
  for (const auto& [first, count] : {std::pair{0U, 9U}, {9U, 0U}, {UINT32_MAX, 2U}})
    EXPECT_THAT(ErrorOf([&] { return UserRange(first, count); }), StartsWith("INVALID_ARGUMENT"));
}

}  // namespace
}  // namespace bulkhead
