// Emulated VMs that carry on from an imprint. The Jail tests see the same processes.
#include <csignal>

#include "tests/e2e/stack_test.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

class Imprints : public StackTest {
 protected:
  void SetUp() override {
    if (stack_.Pool().workers(0).accelerator() != "tcg")
      GTEST_SKIP() << "only the emulator has imprints";
  }

  pid_t IdleVmm() {
    stack_.AwaitFullPool();
    EXPECT_TRUE(Eventually([&] { return stack_.Vmms().size() == 1; }));
    return stack_.Vmms().at(0);
  }

  // The lines of its memory map that are of an imprint.
  static std::vector<std::string> ImprintMappings(pid_t vmm) {
    std::vector<std::string> lines;
    const std::string maps = ReadFile(Format("/proc/{}/maps", vmm));
    for (const std::string_view line : Split(maps, '\n')) {
      if (line.ends_with("/imprint")) lines.emplace_back(line);
    }
    return lines;
  }

  // A cache like the usual one, but whose only snapshot of `base` has this imprint.
  Path CacheWithImprint(std::string_view contents) {
    const std::string mapping = ImprintMappings(IdleVmm()).at(0);
    const Path usual = Path(mapping.substr(mapping.find('/'))).parent_path();
    const Path copy = cache_ / "snapshots" / usual.filename();
    MakeFolder(copy);
    fs::create_directory_symlink(usual.parent_path().parent_path() / "images", cache_ / "images");
    for (const Path& file : fs::directory_iterator(usual)) {
      if (file.filename() != "imprint") fs::create_symlink(file, copy / file.filename());
    }
    WriteFile(copy / "imprint", contents);
    return cache_.path();
  }

  void Restart(const std::string& config) {
    stack_.Stop(SIGTERM);
    stack_.Configure(config);
    stack_.Start();
  }

  void ExpectPlainVms() {
    const pid_t vmm = IdleVmm();
    EXPECT_THAT(ImprintMappings(vmm), IsEmpty());
    EXPECT_EQ(ReadFile(Format("/proc/{}/smaps", vmm)).find(" mg "), std::string::npos)
        << "its guest's pages may be merged with another's";
    const Result result = stack_.Run(Python("print(6 * 7)"));
    EXPECT_EQ(result.stdout(), "42\n");
    EXPECT_TRUE(result.timings().pool_hit());
  }

  TemporaryFolder cache_;
};

TEST_F(Imprints, AreMappedPrivatelyAndThenClosed) {
  const pid_t vmm = IdleVmm();
  EXPECT_THAT(ImprintMappings(vmm),
              AllOf(Not(IsEmpty()), testing::Each(testing::ContainsRegex("^[^ ]+ ...p "))));
  for (const Path& descriptor : fs::directory_iterator(Format("/proc/{}/fd", vmm)))
    EXPECT_THAT(fs::read_symlink(descriptor).native(), Not(HasSubstr("/snapshots/")));
}

TEST_F(Imprints, KeepNoCodeThatAnEarlierJobRan) {
  // Each job puts other code at one address, which is what an emulator knows its translations by.
  for (int answer = 1; answer <= 3; ++answer) {
    const Result result = stack_.Run(Python(Format(R"(import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=7)
page.write(bytes([0xB8, {}, 0, 0, 0, 0xC3]))
print(ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()))",
                                                   answer)));
    EXPECT_EQ(result.stdout(), Format("{}\n", answer)) << result.stderr();
  }
}

TEST_F(Imprints, AreDoneWithoutIfOneIsDamagedOrTheyAreTurnedOff) {
  const std::string config = Format("storage.cache_dir = '{}'\n", CacheWithImprint("cut").native());
  Restart(config + "worker.imprints = false");
  ExpectPlainVms();
  EXPECT_THAT(stack_.Logs(), Not(HasSubstr("no imprint")));
  Restart(config);
  ExpectPlainVms();
  EXPECT_THAT(stack_.Logs(), HasSubstr("a template has no imprint"));
}

}  // namespace
}  // namespace bulkhead
