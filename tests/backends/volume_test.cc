// What volumes must do on every backend.
#include "base/async/combinators.h"
#include "base/crypto.h"
#include "tests/sandbox/sandbox_test.h"
#include "tests/support/volume_handle.h"

namespace bulkhead {
namespace {

class VolumeContract : public testing::TestWithParam<std::string> {
 protected:
  static void TearDownTestSuite() { stacks_.clear(); }
  void TearDown() override {
    if (HasFailure()) std::fputs(stack_.Logs().c_str(), stderr);
  }

  // The output of a job that succeeds.
  std::string Sh(const std::string& script, bool read_only = false) {
    last_ = stack_.Run(WithTimeout(volume_.In(Bash("set -e; cd /v; " + script), read_only), 5min));
    EXPECT_EQ(last_.exit_code(), 0) << last_.error() << last_.stderr();
    return last_.stdout();
  }

  inline static std::map<std::string, RunningStack> stacks_;
  RunningStack& stack_ =
      stacks_.try_emplace(GetParam(), On(GetParam(), {.arguments = {"--pool", "0"}})).first->second;
  VolumeHandle volume_{stack_, RandomHex(4)};
  Result last_;
};

constexpr const char* kSurvey = R"(
find . \( -type d -printf '%p %m %U:%G %T@\n' \) -o -printf '%p %y %m %U:%G %T@ %n %s %l\n' | sort
find . -type f -size -20M -print0 | sort -z | sudo xargs -0 md5sum)";

TEST_P(VolumeContract, EveryKindOfFileAndOfChangeReachesTheNextJob) {
  const std::string first = Sh(std::string(R"(
mkdir -p 'é 世界'/deep gone/in moved/in replaced/in empty; echo text > 'é 世界/deep/a b'; echo raw > $'\xff\n'
for folder in gone moved replaced; do seq 9000 > $folder/in/f; done
seq 100000 > grows; cp grows shrinks; cp grows edited; : > nothing; echo 1 > turns
ln -s 'é 世界/deep' link; ln -s /nowhere dangling; ln grows hard; mkfifo pipe
truncate -s 3G sparse; echo end >> sparse; echo root > owned; sudo chown 12:34 owned; sudo chmod 4640 owned
printf '#!/bin/sh\necho ran\n' > run; chmod 751 run; touch -d '2001-02-03 04:05:06.789' run empty)") +
                               kSurvey);
  EXPECT_EQ(last_.volume_saves(0).version(), 2);
  EXPECT_LT(volume_.Latest().stored_bytes(), 1_MiB);
  EXPECT_EQ(Sh(kSurvey, /*read_only=*/true), first);
  EXPECT_EQ(Sh("./run; tail -c 4 sparse; cat link/*"), "ran\nend\ntext\n");
  EXPECT_EQ(last_.volume_saves(0).version(), 0);

  const std::string second = Sh(std::string(R"(
rm -r gone replaced turns hard; mkdir replaced turns; echo new > replaced/other; mv moved 'é 世界/there'
echo more >> grows; truncate -s 5000 shrinks; ln -f edited twin; ln -sfn elsewhere link; chmod 700 . run
python3 -c "
import mmap
with open('edited', 'r+b') as file: mmap.mmap(file.fileno(), 0)[8191:8193] = b'XX'")") +
                                kSurvey);
  EXPECT_THAT(last_.volume_saves(0).conflicts(), IsEmpty());
  EXPECT_EQ(Sh(kSurvey), second);
  EXPECT_EQ(volume_.Get("replaced/other"), "new\n");
  EXPECT_EQ(stack_.Run(volume_.In(Bash(std::string("cd /v") + kSurvey), true, 2)).stdout(), first);
}

TEST_P(VolumeContract, ReadOnlyHoldsAgainstRoot) {
  volume_.Put("f", "kept");
  EXPECT_EQ(Sh(R"(sudo sh -c 'mount -o remount,rw /v; echo no > f; rm f; touch g
for disk in $(grep -w /v /proc/mounts | grep -o "^/dev/vd."); do blockdev --setrw $disk; echo no > $disk; done; sync' || true
ls; cat f)",
               /*read_only=*/true),
            "f\nkept");
  EXPECT_THAT(last_.stderr(), HasSubstr("Read-only file system"));
  EXPECT_EQ(volume_.Latest().version(), 2);
}

TEST_P(VolumeContract, GitPipAndSqliteWorkFromJobToJob) {
  Sh(R"sh(git init -q repo; cd repo; git config user.name n; git config user.email n@example.com
echo 1 > f; git add f; git commit -qm one; git gc -q; cd ..
python3 - <<'END'
import sqlite3, zipfile
with sqlite3.connect("db") as db:
    db.executescript("pragma journal_mode=wal; create table t(n); insert into t values (1)")
with zipfile.ZipFile("/tmp/p-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("p/__init__.py", "answer = 42")
    wheel.writestr("p-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: p\nVersion: 1\n")
    wheel.writestr("p-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
    wheel.writestr("p-1.dist-info/RECORD", "")
END
pip install -q --no-index --target lib /tmp/p-1-*.whl)sh");
  const std::string use =
      R"sh(cd repo; echo more >> f; git commit -qam more; git fsck; git rev-list --count HEAD; cd ..
PYTHONPATH=lib python3 -c "
import p, sqlite3
with sqlite3.connect('db') as db:
    db.execute('insert into t values (?)', [p.answer])
    print(*db.execute('select sum(n) from t').fetchone(), *db.execute('pragma integrity_check').fetchone())")sh";
  EXPECT_EQ(Sh(use), "2\n43 ok\n");
  EXPECT_EQ(Sh(use), "3\n85 ok\n");
}

TEST_P(VolumeContract, ASandboxSavesAtEachStepAndKeepsItsOwnViewThroughAForkAndARollback) {
  volume_.Put("unread", "fetched after a resume");
  const auto sandbox = SandboxHandle::Create(stack_, volume_.SandboxJson());
  sandbox.Sh("echo 1 > /v/f; echo 1 > /v/passing");
  const Snapshot first = sandbox.Save();
  EXPECT_EQ(volume_.Get("f"), "1\n");
  sandbox.Sh("echo 2 > /v/f; rm /v/passing");
  EXPECT_EQ(sandbox.Pause().volume_saves(0).version(), 4);
  EXPECT_EQ(volume_.Latest().entries(), 2);
  volume_.Put("later", "x");
  EXPECT_EQ(sandbox.Sh("ls /v; cat /v/unread"), "f\nunread\nfetched after a resume");

  const SandboxHandle fork = sandbox.Fork()[0];
  fork.Sh("echo fork > /v/f");
  EXPECT_THAT(fork.Call<Sandbox>("DELETE", "").volume_saves(0).conflicts(), IsEmpty());
  sandbox.RollBack(first.id());
  EXPECT_EQ(sandbox.Sh("cat /v/f; echo 3 > /v/f"), "1\n");
  EXPECT_EQ(volume_.Get("f"), "fork\n");
  EXPECT_THAT(sandbox.Call<Sandbox>("POST", "/volumes/save").volume_saves(0).conflicts(),
              ElementsAre("/f.conflict-7"));

  const std::string booted = sandbox.Update(R"({"reboot": true})").snapshot_id();
  EXPECT_EQ(sandbox.RollBack(booted).volumes_size(), 1);
  EXPECT_EQ(sandbox.Sh("cat /v/f /v/f.conflict-7 /v/later; rm /v/later"), "3\nfork\nx");
  EXPECT_THAT(ErrorOf([&] { volume_.Fetch("DELETE", ""); }),
              HasSubstr("is mounted in sandbox " + sandbox.id()));
  sandbox.Fetch("DELETE", "");
  EXPECT_EQ(volume_.Latest().entries(), 3);

  volume_.Fetch("DELETE", "");
  const auto copy = SandboxHandle::Create(stack_, Format(R"({{"snapshotId": "{}"}})", first.id()));
  EXPECT_EQ(copy.Sh("cat /v/unread; touch /v/orphan"), "fetched after a resume");
  EXPECT_THAT(ErrorOf([&] { copy.Fetch("DELETE", ""); }), HasSubstr("not saved to the volume"));
  copy.Fetch("DELETE", "?discardWrites=true");
}

TEST_P(VolumeContract, AMoveIntoOneCopiesTheFileButCannotCopyAFolderIntoItself) {
  const auto sandbox = SandboxHandle::Create(
      stack_,
      Format(R"({{"volumes": [{{"name": "{}", "path": "/home/user/d/v"}}]}})", volume_.name()));
  sandbox.Sh("truncate -s 8M f; echo end >> f");
  sandbox.Fetch("POST", "/files/move", R"({"from": "f", "to": "d/v/f"})");
  EXPECT_EQ(sandbox.Sh("tail -c 4 d/v/f; stat -c %s d/v/f; test ! -e f"), "end\n8388612\n");
  EXPECT_THAT(
      ErrorOf([&] { sandbox.Fetch("POST", "/files/move", R"({"from": "d", "to": "d/v/d"})"); }),
      HasSubstr("Invalid argument"));
  sandbox.Fetch("DELETE", "");
}

// Starts Python's `loop` and waits for it to call `begun`. It has `maps`, of the files a, b, y and
// z, which lie on both sides of one that is slow to send.
void StartMappedWriter(const SandboxHandle& sandbox, std::string_view loop) {
  sandbox.Sh(Format(R"(cd /v; head -c 4M /dev/urandom > m; cat > /tmp/write.py <<'END'
import itertools, mmap, os, time
maps = {{}}
for name in "abyz":
    with open(name, "w+b") as file:
        file.write(b"0" * 8)
        file.flush()
        maps[name] = mmap.mmap(file.fileno(), 8)
def begun(): open("/tmp/begun", "w").close()
{}
END
(python3 /tmp/write.py; touch /tmp/ended) > /dev/null 2>&1 &
until [ -e /tmp/begun ]; do sleep 0.1; done)",
                    loop));
}

TEST_P(VolumeContract, ASaveIsOneInstantOfAProgramThatKeepsWriting) {
  const auto sandbox = SandboxHandle::Create(stack_, volume_.SandboxJson());
  StartMappedWriter(sandbox, R"(
for number in itertools.count():
    maps["a"][:] = b"%08d" % number
    maps["b"][:] = maps["y"][:] = b"%08d" % (number % 2)
    maps["z"][:] = b"%08d" % number
    if number == 1: begun()
    sum(range(100)))");
  for (int round = 0, before = 0; round < 6; ++round) {
    sandbox.Fetch("POST", "/volumes/save");
    const int first = std::stoi(volume_.Get("a"));
    const int last = std::stoi(volume_.Get("z"));
    EXPECT_THAT(first - last, testing::AnyOf(0, 1));
    // These two keep returning to what they were.
    for (const char* name : {"b", "y"})
      EXPECT_THAT(std::stoi(volume_.Get(name)), testing::AnyOf(first % 2, last % 2)) << name;
    EXPECT_GT(first, std::exchange(before, first));
    sandbox.Sh(Format("until [ $(cat /v/a) -gt {} ]; do sleep 0.1; done", first));
  }
  sandbox.Fetch("DELETE", "");
}

TEST_P(VolumeContract, ASaveStopsAProgramWhoseMainThreadHasEnded) {
  const auto sandbox = SandboxHandle::Create(stack_, volume_.SandboxJson());
  StartMappedWriter(sandbox, R"(
import ctypes, threading
def write():
    for number in itertools.count():
        maps["a"][:] = maps["z"][:] = b"%08d" % number
        os.utime("m")
        if number == 100: begun()
threading.Thread(target=write).start()
ctypes.CDLL(None).pthread_exit(0))");
  sandbox.Fetch("POST", "/volumes/save");
  EXPECT_THAT(std::stoi(volume_.Get("a")) - std::stoi(volume_.Get("z")), testing::AnyOf(0, 1));
  sandbox.Fetch("DELETE", "");
}

// Of many writes to a mapped page, only the first after a sync changes its file's times.
TEST_P(VolumeContract, WritesThroughAMappingThatEndDuringASaveAreKept) {
  const auto sandbox = SandboxHandle::Create(stack_, volume_.SandboxJson());
  // The writer's last 0.2 s begin during a slow scan, and end while a long file is sent.
  sandbox.Sh("mkdir /v/0; cd /v/0; seq 100 | xargs touch");
  sandbox.Fetch("POST", "/volumes/save");
  sandbox.Sh("head -c 32M /dev/urandom > /v/n; sync");
  StartMappedWriter(sandbox, R"(
numbers = itertools.count()
def write(): maps["a"][:] = b"%08d" % next(numbers)
write()
dated = os.stat("a").st_mtime_ns
begun()
while os.stat("a").st_mtime_ns == dated and not os.path.exists("/tmp/saved"): write()
end = time.time() + 0.2
while time.time() < end: write())");
  sandbox.Fetch("POST", "/volumes/save");
  sandbox.Sh("touch /tmp/saved; until [ -e /tmp/ended ]; do sleep 0.1; done");
  sandbox.Fetch("POST", "/volumes/save");
  EXPECT_EQ(volume_.Get("a"), sandbox.Sh("cat /v/a"));
  sandbox.Fetch("DELETE", "");
}

// That changes none of the file's times.
TEST_P(VolumeContract, AFileIsKeptWhoseFolderIsAwayWhenASaveReadsIt) {
  const auto sandbox = SandboxHandle::Create(stack_, volume_.SandboxJson());
  sandbox.Sh(R"(cd /v; mkdir p; echo kept > p/file; ln p/file q; ln -s file p/link
head -c 32M /dev/urandom > r; sync)");
  // On a microVM, the mapped file's time shows when the scan is over.
  StartMappedWriter(sandbox, R"(
maps["a"][0] = 1
dated = os.stat("a").st_mtime_ns
begun()
while os.stat("a").st_mtime_ns == dated and not os.path.exists("/tmp/saved"): maps["a"][0] = 1
os.rename("p", "away")
time.sleep(0.4)
os.rename("away", "p"))");
  sandbox.Fetch("POST", "/volumes/save");
  sandbox.Sh("touch /tmp/saved; until [ -e /tmp/ended ]; do sleep 0.1; done");
  sandbox.Fetch("DELETE", "");
  EXPECT_EQ(Sh("cat p/file p/link q", /*read_only=*/true), "kept\nkept\nkept\n");
}

TEST_P(VolumeContract, ASaveIsOneInstantOfUploadsThatKeepComing) {
  const auto sandbox = SandboxHandle::Create(stack_, volume_.SandboxJson());
  StartMappedWriter(sandbox, R"(
begun()
while True:
    os.utime("m")
    time.sleep(0.01))");
  bool saved = false;
  int number = 0;
  const auto upload = [&]() -> Task<> {
    do {
      ++number;
      for (const std::string name : {"c", "x"}) {
        const auto reply = co_await stack_.Request("PUT", sandbox.path("/files?path=/v/" + name),
                                                   Format("{:09}", number));
        EXPECT_EQ(reply.head.status, 200) << reply.body;
      }
    } while (!saved);
  };
  const auto save = [&]() -> Task<> {
    while (number < 2) co_await Sleep(10ms);
    const auto reply = co_await stack_.Request("POST", sandbox.path("/volumes/save"));
    EXPECT_EQ(reply.head.status, 200) << reply.body;
    saved = true;
  };
  Await(All(upload(), save()));
  EXPECT_THAT(std::stoi(volume_.Get("c")) - std::stoi(volume_.Get("x")), testing::AnyOf(0, 1));
  sandbox.Fetch("DELETE", "");
}

TEST_P(VolumeContract, ASaveLeavesOutHalfAnUploadAndAnExecsScriptButNoFileOfTheUsers) {
  const auto sandbox = SandboxHandle::Create(
      stack_, Format(R"({{"volumes": [{{"name": "{}", "path": "/home/user"}}]}})", volume_.name()));
  const auto upload =
      Dial(stack_, Format("PUT {} HTTP/1.1\r\n{{}}\r\nContent-Length: 2000000\r\n\r\n{}",
                          sandbox.path("/files?path=half"), std::string(1_MiB, 'x')));
  sandbox.Sh(
      "echo mine > .bulkhead-notes; until [ -n \"$(find -type f -size +1)\" ]; do sleep 0.1; done");
  const auto exec = [&]() -> Task<> {
    const auto reply = co_await stack_.Request(
        "POST", sandbox.path("/exec"),
        R"({"language": "bash", "code": "touch /tmp/begun; until [ -e /tmp/saved ]; do sleep 0.1; done"})");
    EXPECT_EQ(reply.head.status, 200) << reply.body;
  };
  const auto save = [&]() -> Task<> {
    while ((co_await stack_.Request("GET", sandbox.path("/files?path=/tmp/begun"))).head.status !=
           200)
      co_await Sleep(10ms);
    co_await stack_.Request("POST", sandbox.path("/volumes/save"));
    co_await stack_.Request("PUT", sandbox.path("/files?path=/tmp/saved"));
  };
  Await(All(exec(), save()));
  EXPECT_EQ(Sh("ls -A", /*read_only=*/true), ".bulkhead-notes\n");
  sandbox.Fetch("DELETE", "");
}

INSTANTIATE_TEST_SUITE_P(Backends, VolumeContract, testing::Values("microvm", "gvisor"),
                         [](const auto& backend) { return backend.param; });

}  // namespace
}  // namespace bulkhead
