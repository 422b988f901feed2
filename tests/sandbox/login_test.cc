// A sandbox's files, terminals and groups, beside what a person who has logged in to it gets.
#include "tests/guest/tree_model.h"
#include "tests/sandbox/sandbox_test.h"
#include "tests/support/test_host.h"

namespace bulkhead {
namespace {

using testing::EndsWith;

constexpr const char* kFurnish = R"(set -e
sudo sh -ec 'groupadd plums; usermod -aG plums user
mkdir /dev/shm/ours; cd /dev/shm/ours; echo old >far; chown -R user: .
mkdir ~user/ours; cd ~user/ours
mkdir -p shut shared full/inner empty real/deep tree/sub junk/a/b into small
for name in mine roots secret linked shut/mine shared/ours locked setuid full/inner/f tree/sub/f \
  junk/a/b/f f1 f2 f3 f4 twin; do echo older contents >$name; done
ln linked linked2; ln twin twin2; ln tree/sub/f tree/g; mkfifo tree/pipe
ln -s mine to-mine; ln -s made dangling; ln -s dangling2 chain; ln -s real/made dangling2
ln -s absent/x hopeless; ln -s loop loop; ln -s real/deep to-deep; ln -s full to-full
ln -s sub tree/link; cp /bin/sleep running
chown -hR user: .; chown root: roots shut; chown root:plums shared shared/ours
chmod 600 secret; chmod 444 locked; chmod 4755 setuid; chmod 2770 shared; chmod 660 shared/ours
chmod 710 tree/sub; ln -s /dev/shm/ours shm
cp -a . ../theirs; ln -sfn /dev/shm/theirs ../theirs/shm; cp -a /dev/shm/ours /dev/shm/theirs'
for side in ours theirs; do $side/running 999 >/dev/null 2>&1 & done)";

// A request about the folder "ours", and the command that should do the same in "theirs".
struct Twins {
  std::string method;
  std::string target;
  std::string body;
  std::string command;
};

Twins Cat(const std::string& path, const std::string& user = "user") {
  return {"PUT", Format("/files?path=/home/user/ours/{}&user={}", path, user), "new " + user,
          Format("{}sh -c 'printf \"new {}\" >{}'", user == "root" ? "sudo " : "", user, path)};
}

Twins Mv(const std::string& from, const std::string& to) {
  MoveRequest move;
  move.set_from("ours/" + from);
  move.set_to("ours/" + to);
  return {"POST", "/files/move", ToJson(move), Format("mv {} {}", from, to)};
}

Twins Does(const std::string& command, const std::string& method, const std::string& route,
           const std::string& path) {
  return {method, Format("/files{}path=ours/{}", route, path), "", Format("{} {}", command, path)};
}

std::vector<Twins> AllTwins() {
  std::vector<Twins> all = {Cat("mine", "root"), Cat("by-root", "root"), Cat("locked", "root")};
  for (const char* path : {"fresh",
                           "secret",
                           "linked",
                           "shut/mine",
                           "shut/fresh",
                           "roots",
                           "locked",
                           "setuid",
                           "shared/ours",
                           "shared/fresh",
                           "to-mine",
                           "dangling",
                           "chain",
                           "hopeless",
                           "loop",
                           "full",
                           "slash/",
                           "f1/",
                           "f1/x",
                           "to-deep/../beside",
                           "shm/far",
                           "running",
                           "../../../dev/null",
                           "../../../proc/sys/kernel/domainname"}) {
    all.push_back(Cat(path));
  }
  for (const char* path : {"a/b/c", "full", "f1", "shut/d", "shared/d", "hopeless", "to-deep/../d"})
    all.push_back(Does("mkdir -p", "POST", "/mkdir?", path));
  for (const char* path : {"hopeless", "hopeless/", "f1/", "absent/..", "shared/ours"})
    all.push_back(Does("stat", "GET", "/stat?", path));
  for (const char* path : {"f1", "to-full", "shared", "absent"})
    all.push_back(Does("ls", "GET", "/list?", path));
  for (const auto& [from, to] :
       std::vector<std::pair<std::string, std::string>>{{"f1", "f2"},
                                                        {"f3", "into"},
                                                        {"f4", "absent/"},
                                                        {"absent", "stray/x"},
                                                        {"twin", "twin2"},
                                                        {"empty", "into"},
                                                        {"full", "full/inner"},
                                                        {"full/.", "dot"},
                                                        {"shut/mine", "freed"},
                                                        {"tree", "shm/tree"},
                                                        {"shm/far", "near"},
                                                        {"a", "renamed/"}}) {
    all.push_back(Mv(from, to));
  }
  for (const char* path : {"junk", "full/.", "full/inner/..", "f4/", "to-full", "shut/mine", "x"})
    all.push_back(Does("rm -r", "DELETE", "?recursive=true&", path));
  return all;
}

class Login : public SandboxTest {
 protected:
  std::string Contents(const std::string& side) const {
    return ReplaceAll(sandbox_.Sh(Format(R"(cd {}; sudo sh -c '
      find . shm/ -printf "%p %y %m %u:%g %n %l\n"; grep -rI "" . shm/' | sort)",
                                         side)),
                      "shm/" + side, "shm/SIDE");
  }

  // All that it prints, on a terminal where `keys` are typed once it has printed "ready".
  std::string OnTerminal(const std::string& script, const std::string& keys = {}) const {
    ProcessSpec spec;
    for (const char* word : {"bash", "-c", script.c_str()}) spec.add_command(word);
    spec.mutable_pty();
    const std::string process =
        "/processes/" + sandbox_.Call<ProcessInfo>("POST", "/processes", ToJson(spec)).id();
    if (!keys.empty()) {
      EXPECT_TRUE(Eventually([&] { return OutputOf(sandbox_, process).ends_with("ready"); }));
      sandbox_.Fetch("POST", process + "/stdin", keys);
    }
    sandbox_.Fetch("GET", process + "/output");
    return OutputOf(sandbox_, process);
  }

  void ExpectFileCallsDoAsCommandsDo() {
    std::string ours;
    std::string script = "cd theirs\n";
    for (const Twins& twins : AllTwins()) {
      const int status =
          stack_.Http(twins.method, sandbox_.path(twins.target), twins.body).head.status;
      EXPECT_LT(status, 500) << twins.command;
      ours += Format("{} {}\n", twins.command, status == 200 ? "works" : "fails");
      script += Format("printf %s\\  {}; {} >/dev/null 2>&1 && echo works || echo fails\n",
                       ShellQuote(twins.command), twins.command);
    }
    EXPECT_EQ(ours, sandbox_.Sh(script));
    EXPECT_EQ(Contents("ours"), Contents("theirs"));
  }

  void ExpectAnUploadThatCannotFitLosesNothing() {
    sandbox_.Sh(R"sh(sudo python3 -Sc "import ctypes
ctypes.CDLL(None).mount(b'', b'ours/small', b'tmpfs', 0, b'size=16k')" && echo kept >ours/small/f)sh");
    const std::string file = "/files?path=ours/small/f";
    EXPECT_THAT(stack_.Http("PUT", sandbox_.path(file), std::string(20_KiB, 'x')).body,
                HasSubstr("No space left"));
    EXPECT_EQ(sandbox_.Fetch("GET", file), "kept\n");
    EXPECT_EQ(sandbox_.Call<FileInfo>("PUT", file, std::string(16_KiB, 'x')).size(), 16_KiB);
  }

  void ExpectACopyGoesOnPastAClosedFolder() {
    sandbox_.Sh("mkdir -m 700 -p part/a part/b; echo seen >part/b/f; chmod 0 part/a");
    const ProcessOutput copy = stack_.Cli({"sandbox", "cp", sandbox_.id() + ":part", "."});
    EXPECT_THAT(copy.err, AllOf(HasSubstr("part/a"), HasSubstr("Permission denied")));
    EXPECT_EQ(copy.status.code, 1);
    const Path copied = stack_.work_folder() / "part/b";
    ASSERT_TRUE(Exists(copied / "f"));
    EXPECT_EQ(std::filesystem::status(copied).permissions(), std::filesystem::perms::owner_all);
  }

  void ExpectNewGroupsEverywhere() {
    const char* read = "cat ours/shared/ours";
    EXPECT_EQ(sandbox_.Sh("id -Gn"), "user plums\n");
    EXPECT_THAT(OnTerminal(read), StartsWith("older contents"));
    const std::string process = sandbox_.Spawn(read);
    EXPECT_THAT(sandbox_.Fetch("GET", process + "/output"), HasSubstr("older contents"));
    EXPECT_THAT(stack_.Cli({"sandbox", "eval", sandbox_.id(), "--lang", "bash", read}).out,
                StartsWith("older contents"));
    const std::string file = sandbox_.path("/files?path=/home/user/ours/shared/ours");
    EXPECT_EQ(stack_.Http("GET", file).head.status, 200);
    EXPECT_EQ(stack_.Http("GET", file + "&user=user:user").head.status, 403);
    JobSpec collect = Bash("true");
    collect.add_collect("ours/shared/ours");
    EXPECT_EQ(sandbox_.Exec(collect).files_size(), 1);
  }

  const SandboxHandle sandbox_ = Create();
};

TEST_F(Login, FileCallsAndGroupsAreAsInAShell) {
  sandbox_.Sh(kFurnish);
  ExpectNewGroupsEverywhere();
  ExpectFileCallsDoAsCommandsDo();
  ExpectACopyGoesOnPastAClosedFolder();
  ExpectAnUploadThatCannotFitLosesNothing();

  JobSpec exec = Bash("stat -c '%U %a' ours/roots ours/f2");
  AddFile(exec, "ours/roots", "an exec's file");
  AddFile(exec, "ours/f2", "");
  exec.mutable_files(1)->set_executable(true);
  EXPECT_EQ(sandbox_.Exec(exec).stdout(), "root 644\nuser 755\n");
}

TEST_F(Login, TerminalsEditTextAndWatchesFollowFolders) {
  // `stty sane` knows nothing of the locale; in a UTF-8 login, ssh sets iutf8.
  const std::string modes = OnTerminal("stty -g; stty sane iutf8; stty -g");
  EXPECT_EQ(Split(modes, '\n').at(0), Split(modes, '\n').at(1));
  // Erasing a character, a word and a line: by the kernel, and then by readline.
  for (const std::string_view read : {"read -r -p ready", "read -er -p ready"}) {
    const bool erases_lines =
        !OnGvisor() || read.find("-e") != read.npos;  // gVisor's kernel does not.
    EXPECT_THAT(OnTerminal(Format(R"({} line; echo "<$line>")", read),
                           std::string(erases_lines ? "żółw\x15" : "") +
                               "né€\x7f\U0001F980\x7f 日本\x17ü\r"),
                EndsWith("<né ü>\r\n"))
        << read;
  }

  sandbox_.Sh("mkdir in out");
  const auto watch = Dial(stack_, Format("GET {} HTTP/1.0\r\n{{}}\r\n\r\n",
                                         sandbox_.path("/files/watch?path=in&recursive=true")));
  ReadUntil(*watch, "\r\n\r\n");
  TreeModel model(/*seed=*/1);
  for (int round = 0; round < 3; ++round) {
    ASSERT_EQ(sandbox_.Exec(Python(model.Change(150) + "os.chmod('in', 0o755)")).stderr(), "");
    const std::string text = ReadUntil(*watch, R"("/home/user/in","kind":"MODIFIED"})");
    for (const std::string_view line : Split(text, '\n')) {
      if (!line.starts_with("data: ")) continue;
      const auto change = FromJson<FileChange>(line.substr(6));
      const Path path = Path(change.path()).lexically_relative("/home/user");
      if (path != "in") model.Hear(path, change.kind());
    }
    model.ExpectHeardAll();
  }
  ASSERT_FALSE(HasFailure());
  sandbox_.Sh("mv in gone");
  EXPECT_THAT(ReadUntil(*watch, "watch it anew"), HasSubstr(R"(/in","kind":"REMOVED")"));
}

}  // namespace
}  // namespace bulkhead
