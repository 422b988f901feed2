#include <fcntl.h>

#include <random>

#include "base/crypto.h"
#include "tests/sandbox/sandbox_test.h"
#include "tests/support/isolation.h"
#include "tests/support/test_host.h"
#include "tests/support/weed.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

uint64_t BytesBelow(const Path& folder) {
  uint64_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder))
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  return bytes;
}

// Step after step, it writes the step's number to a seeded choice of pages in its memory and on its
// disk, past the cache. Whenever it is stopped, all of them have to agree with its own lists.
constexpr const char* kBusyGuest = R"(
import mmap, os, random, select, sys
PAGES, BLOCKS = 2048, 256
chance = random.Random(int(sys.argv[1]))
def page_of(step): return step.to_bytes(8, 'little') * 512
memory, block = mmap.mmap(-1, PAGES * 4096), mmap.mmap(-1, 4096)
disk = os.open('blocks', os.O_RDWR | os.O_CREAT | (os.O_DIRECT if sys.argv[2] == 'direct' else 0))
os.ftruncate(disk, BLOCKS * 4096)
pages, blocks = [0] * PAGES, [0] * BLOCKS
def check(step):
    wrong = int(max(pages) != step or max(blocks) != step)
    wrong += sum(memory[i * 4096:(i + 1) * 4096] != page_of(each) for i, each in enumerate(pages))
    for i, each in enumerate(blocks):
        os.preadv(disk, [block], i * 4096)
        wrong += block[:] != page_of(each)
    return wrong
os.mkfifo('ask'); os.mkfifo('answer')
asked = os.open('ask', os.O_RDWR)
open('ready', 'w').close()
for step in range(1, 1 << 60):
    page, place = chance.randrange(PAGES), chance.randrange(BLOCKS)
    pages[page] = blocks[place] = step
    memory[page * 4096:(page + 1) * 4096] = block[:] = page_of(step)
    os.pwrite(disk, block, place * 4096)
    if step % 16 == 0 and select.select([asked], [], [], 0)[0]:
        os.read(asked, 9)
        with open('answer', 'w') as answer: answer.write(f'{check(step)} {step}')
)";

using BusyGuest = SandboxTest;

TEST_F(BusyGuest, EverySnapshotEqualsOneInstantOfIt) {
  const char* given = std::getenv("BULKHEAD_TEST_SEED");
  const unsigned seed = given ? ParseNumber<unsigned>(given).value() : 1;
  std::mt19937 random(seed);
  SandboxHandle sandbox = Create();
  sandbox.Spawn(Format("exec python3 -c {} {} {}", ShellQuote(kBusyGuest), seed,
                       sandbox.Get().vmm() == "gvisor" ? "cached" : "direct"));
  sandbox.Sh("until [ -e ready ]; do sleep 0.1; done");
  std::set<std::string> steps;
  const auto check = [&](const SandboxHandle& copy) {
    const std::string answer = copy.Sh("echo > ask; cat answer");
    EXPECT_THAT(answer, StartsWith("0 ")) << "pages are of another instant";
    steps.insert(answer);
  };

  std::vector<std::string> snapshots = {sandbox.Save().id()};
  for (int step = 0; step < 12; ++step) {
    const unsigned action = random() % 8;
    SCOPED_TRACE(Format("step {}, action {}", step, action));
    if (action < 2 || step < 2) {
      const SandboxHandle parent = std::exchange(sandbox, sandbox.Fork()[0]);
      check(parent);
      parent.Fetch("DELETE", "");
    } else if (action == 2) {
      sandbox.RollBack(snapshots[random() % snapshots.size()]);
    } else if (action == 3) {
      sandbox.Pause();
      sandbox.Resume();
    }
    snapshots.push_back(sandbox.Save().id());
  }
  for (const std::string& id : snapshots) {
    sandbox.RollBack(id);
    check(sandbox);
  }
  EXPECT_GT(steps.size(), snapshots.size() / 2);
  EXPECT_THAT(stack_.Logs(), Not(HasSubstr("imprint")));
}

class OnMicroVms : public SandboxTest {
 protected:
  void SetUp() override {
    if (TestSetting("VMM") == "gvisor") GTEST_SKIP() << "gVisor saves and loads all of a guest";
    if (stack_.Logs().find("load the whole of a snapshot") != std::string::npos)
      GTEST_SKIP() << "needs FUSE";
  }

  uint64_t WrittenMibOfVmm() const {
    return std::stoull(ProcessStatus(stack_.Vmms().at(0), "RssAnon")) / 1024;
  }
};

TEST_F(OnMicroVms, MemoryThatAGuestFreesGoesBackAndSnapshotsStayRight) {
  const SandboxHandle sandbox = Create();
  for (const bool restored : {false, true}) {
    if (restored) sandbox.RollBack(sandbox.Save().id());
    sandbox.Sh("head -c 200M /dev/zero > /dev/shm/large; echo kept > /dev/shm/small");
    const uint64_t full = WrittenMibOfVmm();
    sandbox.Save();
    sandbox.Sh("rm /dev/shm/large");
    EXPECT_TRUE(Eventually([&] { return WrittenMibOfVmm() + 120 < full; })) << restored;
    const std::string sum = sandbox.Sh("yes | head -c 60M > /dev/shm/again; md5sum /dev/shm/*");
    EXPECT_EQ(sandbox.Fork()[0].Sh("md5sum /dev/shm/*"), sum);
    sandbox.Sh("rm /dev/shm/again");
    const auto all = FromJson<SandboxList>(stack_.Http("GET", "/v1/sandboxes").body);
    for (const Sandbox& each : all.sandboxes()) {
      if (each.id() != sandbox.id()) stack_.Http("DELETE", "/v1/sandboxes/" + each.id());
    }
  }
}

TEST_F(OnMicroVms, DamageThatIsMetLaterEndsTheVmAndIsReported) {
  const SandboxHandle sandbox = Create();
  sandbox.Sh("head -c 20M /dev/urandom > /dev/shm/f");
  sandbox.Save();
  const Path packs = stack_.data_folder() / "blobs/chunks/default";
  const std::vector<Path> earlier(fs::directory_iterator(packs), {});
  sandbox.Pause();
  sandbox.Resume();
  for (const Path& pack : earlier) {
    const Fd file = OpenFile(pack, O_WRONLY);
    for (uint64_t at = 100; at < fs::file_size(pack); at += 1_MiB)
      WriteAt(file.get(), at, "damage");
  }
  ASSERT_THAT(ErrorOf([&] { sandbox.Sh("cat /dev/shm/f > /dev/null"); }), HasSubstr("LOST"));
  EXPECT_TRUE(Becomes(sandbox, Sandbox::PAUSED));
  EXPECT_THAT(ErrorOf([&] { sandbox.Resume(); }),
              AllOf(HasSubstr("DATA_LOSS"), HasSubstr("corrupt")));
}

TEST(InS3, AResumeWithAnEmptyCacheFetchesLittleBeforeItsFirstResult) {
  if (TestSetting("VMM") == "gvisor") GTEST_SKIP() << "gVisor loads all of a guest";
  const std::optional<Path> program = FindProgram("weed");
  if (!program) GTEST_SKIP() << "weed is not installed; tools/test_programs.sh installs it";
  IsolateNetwork();
  const Weed weed(*program);
  RunningStack stack({.arguments = {"--pool", "0"}, .config = Weed::Toml()});
  if (stack.Logs().find("load the whole of a snapshot") != std::string::npos)
    GTEST_SKIP() << "needs FUSE";
  const auto sandbox = SandboxHandle::Create(stack);
  sandbox.Hold(200);
  const std::string sum = sandbox.Sh("md5sum held");
  const double stored = sandbox.Save().stored_bytes();
  sandbox.Sh("head -c 1M /dev/urandom > written");
  sandbox.Pause();
  stack.Stop(SIGTERM);
  RemoveTree(stack.data_folder() / "blob-cache");
  stack.Start();

  EXPECT_EQ(sandbox.Sh("wc -c written"), "1048576 written\n");
  const auto fetched = static_cast<double>(BytesBelow(stack.data_folder() / "blob-cache"));
  std::puts(Format("Fetched {:.1f} of {:.1f} MiB.", fetched / 1_MiB, stored / 1_MiB).c_str());
  EXPECT_GT(fetched, 1_MiB);
  EXPECT_LT(fetched, stored / 4);
  EXPECT_EQ(sandbox.Sh("md5sum held"), sum);
}

using FirstPython = SandboxTest;

// The parked interpreter has `json` loaded, but out of sight.
constexpr const char* kShowsItself = R"(
import os, sys, traceback
name = os.path.basename(__file__)
def fail(): raise KeyError
try: fail()
except KeyError: print(name == sys.argv[0], name.startswith('.bulkhead-'), 'def fail()' in traceback.format_exc())
print(sorted(os.listdir()), sys.getprofile(), os.environ['GIVEN'], sys.path[0])
print('parked' if type(sys.meta_path[0]).__name__ == 'Preloaded' else 'fresh'))";

TEST_F(FirstPython, IsTheParkedOneAndBehavesAsAFreshOne) {
  const SandboxHandle sandbox = Create(R"({"env": {"GIVEN": "given"}})");
  sandbox.Fetch("PUT", "/files?path=data.txt", "data");
  const std::string untouched = sandbox.Save().id();
  const std::string first = sandbox.Exec(Python(kShowsItself)).stdout();
  EXPECT_THAT(first, AllOf(StartsWith("True True True\n"), testing::EndsWith("parked\n")));
  EXPECT_EQ(sandbox.Exec(Python(kShowsItself)).stdout(), ReplaceAll(first, "parked", "fresh"));

  sandbox.RollBack(untouched);
  EXPECT_THAT(sandbox.Exec(Python("def broken(:")).stderr(), HasSubstr("SyntaxError"));
  EXPECT_EQ(sandbox.Sh("ls"), "data.txt\n");
  sandbox.RollBack(untouched);
  sandbox.Exec(Python("open('main.py', 'w').write('mine')"));
  EXPECT_EQ(sandbox.Sh("cat main.py"), "mine");
}

TEST_F(FirstPython, IsFreshOnceAnythingCouldTell) {
  const SandboxHandle sandbox = Create(R"({"env": {"GIVEN": "given"}})");
  const std::string untouched = sandbox.Save().id();
  const std::vector<std::function<void()>> changes = {
      [&] { EXPECT_EQ(sandbox.Sh("cat /proc/[0-9]*/comm | grep -c python; true"), "0\n"); },
      [&] { sandbox.Fetch("PUT", "/files?path=main.py", "mine"); },
      [&] { sandbox.Fetch("PUT", "/files?path=.local/lib/x.pth", "/tmp"); },
      [&] { sandbox.Fetch("PUT", "/files?path=/tmp/elsewhere", "x"); }};
  for (const auto& change : changes) {
    sandbox.RollBack(untouched);
    change();
    EXPECT_THAT(sandbox.Exec(Python(kShowsItself)).stdout(), testing::EndsWith("fresh\n"));
  }
}

}  // namespace

}  // namespace bulkhead
