// Processes, files and ports in a sandbox.
#include <fcntl.h>

#include "base/crypto.h"
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

using Workspace = SandboxTest;

TEST_F(Workspace, CatSeesEveryByteOnceAndInOrderThroughSixPauses) {
  const SandboxHandle sandbox = Create();
  const std::string cat = sandbox.Spawn("cat");
  std::string sent;
  std::string received;
  for (int round = 0; round < 6; ++round) {
    sandbox.Pause();
    sandbox.Resume();
    const std::string piece = RandomHex(10'000);
    // Twice, as a client does whose first reply was lost.
    for (int i = 0; i < 2; ++i)
      sandbox.Fetch("POST", Format("{}/stdin?offset={}", cat, sent.size()), piece);
    sent += piece;
    received += OutputOf(sandbox, cat, received.size());
  }
  EXPECT_EQ(stack_.Http("POST", sandbox.path(cat + "/stdin?offset=999999"), "x").head.status, 409);
  sandbox.Fetch("POST", cat + "/stdin?close=true");
  EXPECT_THAT(sandbox.Fetch("GET", cat + "/output?stdoutOffset=120000"), HasSubstr("event: exit"));
  EXPECT_TRUE(received + OutputOf(sandbox, cat, received.size()) == sent);
}

TEST_F(Workspace, SignalsReachAProcessAndAKillOrTimeoutItsWholeTree) {
  const SandboxHandle sandbox = Create();
  const char* daemon = "(setsid sleep 7777 >/dev/null 2>&1 &)";
  const auto daemon_runs = [&] { return sandbox.Sh("pgrep -cx sleep || true") != "0\n"; };
  const std::string process = sandbox.Spawn(
      Format("trap 'echo caught' USR1; {}; echo up; while :; do read x; done", daemon));
  ASSERT_TRUE(Eventually([&] { return OutputOf(sandbox, process) == "up\n" && daemon_runs(); }));
  sandbox.Fetch("POST", process + "/signal", R"({"signal": "usr1"})");
  EXPECT_TRUE(Eventually([&] { return OutputOf(sandbox, process) == "up\ncaught\n"; }));
  sandbox.Fetch("DELETE", process);
  EXPECT_TRUE(Eventually(
      [&] { return sandbox.Call<ProcessInfo>("GET", process).signal() == 9 && !daemon_runs(); }));

  EXPECT_EQ(sandbox.Exec(WithTimeout(Bash(Format("{}; sleep 99", daemon)), 2s)).outcome(),
            Result::TIMED_OUT);
  EXPECT_TRUE(Eventually([&] { return !daemon_runs(); }));
  EXPECT_EQ(stack_.Http("GET", sandbox.path("/processes/absent/output")).head.status, 404);
}

TEST_F(Workspace, UnreadOutputIsBoundedAndTheGapIsReported) {
  const SandboxHandle sandbox = Create();
  const std::string process = sandbox.Spawn("head -c 9000000 /dev/zero | tr '\\0' x");
  ASSERT_TRUE(Eventually([&] { return !sandbox.Call<ProcessInfo>("GET", process).running(); }));
  const std::string events = sandbox.Fetch("GET", process + "/output");
  EXPECT_TRUE(events.starts_with("event: gap"));
  EXPECT_LT(events.size(), 5_MiB);
  EXPECT_NE(events.find("id: 0-9000000-0"), events.npos);
}

TEST_F(Workspace, TheNextCommandWorksAfterOneRanOutOfMemory) {
  const SandboxHandle sandbox = Create();
  EXPECT_EQ(
      sandbox.Exec(Python("blocks = []\nwhile True: blocks.append(b'x' * (1 << 20))")).outcome(),
      Result::OUT_OF_MEMORY);
  EXPECT_EQ(sandbox.Exec(Python("print(1)")).stdout(), "1\n");
}

TEST_F(Workspace, ExecPipesAndShellHasATerminal) {
  const SandboxHandle sandbox = Create();
  const auto exec = stack_.Cli(
      {"sandbox", "exec", sandbox.id(), "--cwd", "/tmp", "--", "sh", "-c", "pwd; cat; exit 3"},
      "in");
  EXPECT_EQ(exec.out, "/tmp\nin");
  EXPECT_EQ(exec.status.code, 3);
  const auto in_shell = [&](const std::string& script) {
    Command command = stack_.CliCommand({"sandbox", "exec", sandbox.id(), "--"});
    command.argv.insert(command.argv.begin(), {"sh", "-c", script, "sh"});
    return Await(Capture(command)).out;
  };
  EXPECT_EQ(in_shell(R"((echo a; sleep 2; echo b) | (dd iflag=nonblock count=0; "$@" cat))"),
            "a\nb\n");
  EXPECT_EQ(in_shell(R"("$@" yes | head -n 1)"), "y\n");
  EXPECT_TRUE(Eventually([&] { return sandbox.Sh("pgrep -x yes; true").empty(); }));
  const auto shell = stack_.Cli({"sandbox", "shell", sandbox.id()}, "tty; exit 4\n");
  EXPECT_THAT(shell.out, HasSubstr("/dev/pts/0\r\n"));
  EXPECT_EQ(shell.status.code, 4);

  const std::string process =
      "/processes/" +
      sandbox
          .Call<ProcessInfo>(
              "POST", "/processes",
              R"({"command": ["sh", "-c", "read x; stty size; exec cat"], "pty": {}})")
          .id();
  sandbox.Fetch("POST", process + "/resize", R"({"columns": 100, "rows": 40})");
  sandbox.Fetch("POST", process + "/stdin", "\n");
  EXPECT_TRUE(Eventually([&] { return OutputOf(sandbox, process) == "\r\n40 100\r\n"; }));
  // The shell can lose an interrupt while it starts a program, so wait until cat answers.
  sandbox.Fetch("POST", process + "/stdin", "up\n");
  EXPECT_TRUE(Eventually([&] { return OutputOf(sandbox, process).ends_with("up\r\nup\r\n"); }));
  sandbox.Fetch("POST", process + "/stdin", "\x03");
  EXPECT_TRUE(
      Eventually([&] { return sandbox.Call<ProcessInfo>("GET", process).signal() == SIGINT; }));
}

TEST_F(Workspace, UploadsOfAnySizeArriveWholeInFlatMemory) {
  const SandboxHandle sandbox = Create();
  const auto peak_kib = [&](const char* role) {
    return ParseNumber<size_t>(
               Cut(ProcessStatus(stack_.Members().at(role).pid, "VmHWM"), ' ').first)
        .value();
  };
  const size_t api_before = peak_kib("api");
  const size_t worker_before = peak_kib("worker-1");
  for (const size_t size : {size_t{0}, 20_KiB, 1_MiB + 1, 300_MiB}) {
    const Fd file = OpenFile(stack_.work_folder() / "up", O_WRONLY | O_CREAT | O_TRUNC);
    for (size_t left = size; left > 0; left -= std::min(left, 1_MiB))
      WriteAll(file.get(), RandomBytes(std::min(left, 1_MiB)));
    ASSERT_EQ(stack_.Cli({"sandbox", "cp", "up", sandbox.id() + ":copy"}).err, "");
    ASSERT_EQ(stack_.Cli({"sandbox", "cp", sandbox.id() + ":copy", "down"}).err, "");
    EXPECT_TRUE(
        Await(Capture({.argv = {"cmp", "up", "down"}, .folder = stack_.work_folder()})).status.ok())
        << size;
  }
  EXPECT_LT(peak_kib("api") - api_before, 20'000);
  EXPECT_LT(peak_kib("worker-1") - worker_before, 20'000);
}

TEST_F(Workspace, AnAbortedUploadFailsAndChangesNothing) {
  const SandboxHandle sandbox = Create();
  sandbox.Fetch("PUT", "/files?path=d/f", "before");
  const auto files = [&] {
    return sandbox.Call<FileList>("GET", "/files/list?path=d").entries_size();
  };
  const auto holds_a_part = [&] {
    return !sandbox.Sh("sudo find -L /proc/1/fd -maxdepth 1 -type f -size +1 || true").empty();
  };
  for (const char* path : {"d/f", "d/new/f"}) {
    const auto upload =
        Dial(stack_, Format("PUT {}{} HTTP/1.1\r\n{{}}\r\nContent-Length: 2000000\r\n\r\n{}",
                            sandbox.path("/files?path="), path, std::string(1_MiB, 'x')));
    ASSERT_TRUE(Eventually(holds_a_part));
    upload->CloseWrite();
    EXPECT_THAT(ReadUntil(*upload, "}}"), StartsWith("HTTP/1.1 503"));
    EXPECT_TRUE(Eventually([&] { return !holds_a_part() && files() == 1; }));
  }
  EXPECT_EQ(sandbox.Fetch("GET", "/files?path=d/f"), "before");
}

TEST_F(Workspace, FilesAreMovedRemovedAndWatchedWithTheUsersRights) {
  const SandboxHandle sandbox = Create();
  const auto watch = Dial(stack_, Format("GET {} HTTP/1.1\r\n{{}}\r\n\r\n",
                                         sandbox.path("/files/watch?path=.&recursive=true")));
  ReadUntil(*watch, "\r\n\r\n");
  EXPECT_EQ(sandbox.Call<FileInfo>("PUT", "/files?path=a/%C3%A9%20%26&mode=750", "abc").mode(),
            0750);
  EXPECT_THAT(ReadUntil(*watch, "é &"), HasSubstr(R"({"path":"/home/user/a/é &","kind":"ADDED"})"));
  EXPECT_EQ(
      sandbox.Call<FileInfo>("POST", "/files/move", R"({"from": "a/é &", "to": "a/b"})").size(), 3);
  EXPECT_THAT(ReadUntil(*watch, "a/b"), HasSubstr("REMOVED"));
  EXPECT_EQ(sandbox.Sh("stat -c %U a/b"), "user\n");
  JobSpec script;
  script.set_language("bash");
  script.set_code("touch .bulkhead-notes");
  ASSERT_EQ(sandbox.Exec(script).exit_code(), 0);
  EXPECT_THAT(ReadUntil(*watch, "/.bulkhead-notes"),
              AllOf(HasSubstr("/.bulkhead-notes"), Not(HasSubstr("main.sh"))));
  EXPECT_EQ(sandbox.Fetch("GET", "/files?path=a/b&offset=1"), "bc");

  for (const auto& [method, rest, status] : std::vector<std::tuple<std::string, std::string, int>>{
           {"GET", "/files?path=absent", 404},
           {"GET", "/files?path=/etc/shadow", 403},
           {"PUT", "/files?path=/etc/passwd", 403},
           {"GET", "/files?path=a", 400},
           {"GET", "/files?path=/dev/zero", 400},
           {"GET", "/files?path=a%00b", 400},
           {"DELETE", "/files?path=a", 409},
           {"DELETE", "/files?path=a&recursive=true", 200},
           {"GET", "/files/stat?path=a", 404}}) {
    EXPECT_EQ(stack_.Http(method, sandbox.path(rest)).head.status, status) << method << rest;
  }
}

TEST_F(Workspace, CpCopiesATreeBothWays) {
  const SandboxHandle sandbox = Create();
  const Path tree = stack_.work_folder() / "tree";
  MakeFolder(tree / "empty");
  WriteFile(tree / "run é.sh", "x", 0755);
  std::filesystem::create_symlink("/etc", tree / "link");
  ASSERT_EQ(stack_.Cli({"sandbox", "cp", "tree", sandbox.id() + ":"}).err, "");
  ASSERT_EQ(stack_.Cli({"sandbox", "cp", sandbox.id() + ":tree", "back"}).err, "");
  EXPECT_EQ(Await(Capture({.argv = {"diff", "-r", "--no-dereference", "tree", "back"},
                           .folder = stack_.work_folder()}))
                .status.code,
            0);
  EXPECT_EQ(access((stack_.work_folder() / "back/run é.sh").c_str(), X_OK), 0);
}

TEST_F(Workspace, APortIsReachedWithAKeyOrItsTokenWhichTheGuestNeverSees) {
  const SandboxHandle sandbox = Create();
  sandbox.Fetch("PUT", "/files?path=server.py", R"(import socket
server = socket.create_server(('', 8000))
while True:
    with server.accept()[0] as client, client.makefile('rb') as lines:
        head = b''.join(iter(lines.readline, b'\r\n'))
        if b'websocket' in head:
            client.sendall(b'HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n\x81\x02hi')
            client.sendall(lines.readline().upper())
        else:
            client.sendall(b'HTTP/1.0 201 OK\r\n\r\n' + head + (lines.read(4) if b'POST' in head else b''))
)");
  sandbox.Spawn("python3 server.py");
  ASSERT_TRUE(Eventually(
      [&] { return stack_.Http("GET", sandbox.path("/ports/8000")).head.status == 201; }));
  sandbox.Pause();
  EXPECT_THAT(stack_.Http("POST", sandbox.path("/ports/8000/a%2Fb/?q=1"), "body").body,
              AllOf(StartsWith("POST /a%2Fb/?q=1 HTTP/1.1"), testing::EndsWith("body"),
                    Not(HasSubstr("bh_"))));

  const std::string token = sandbox.Get().access_token();
  const std::string by_token = sandbox.path("/ports/8000/?bulkhead_token=" + token);
  EXPECT_THAT(stack_.Http("GET", by_token, "", "").body,
              AllOf(StartsWith("GET / "), Not(HasSubstr(token))));
  const auto socket = Dial(
      stack_,
      Format("GET {} HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n", by_token));
  EXPECT_THAT(ReadUntil(*socket, "\x81\x02hi"),
              AllOf(StartsWith("HTTP/1.1 101"), testing::EndsWith("hi")));
  Await(socket->Write("frame\n"));
  EXPECT_EQ(ReadUntil(*socket, "\n"), "FRAME\n");

  EXPECT_EQ(stack_.Http("GET", sandbox.path("/ports/8000/"), "", "").head.status, 401);
  EXPECT_EQ(
      stack_.Http("GET", Create().path("/ports/8000/?bulkhead_token=" + token), "", "").head.status,
      401);
  EXPECT_EQ(stack_.Http("GET", sandbox.path("/ports/8001/")).head.status, 404);
  const std::string snapshot = sandbox.Save().id();
  sandbox.Update(R"({"rotateToken": true})");
  sandbox.RollBack(snapshot);
  EXPECT_EQ(stack_.Http("GET", by_token, "", "").head.status, 401);
}

}  // namespace
}  // namespace bulkhead
