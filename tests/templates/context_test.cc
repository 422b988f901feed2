#include "templates/recipe/context.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/io/disk_image.h"
#include "base/io/process.h"
#include "model/entry_reader.h"
#include "templates/recipe/pack.h"
#include "tests/support/async.h"

namespace bulkhead::recipe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Upload : public testing::Test {
 protected:
  Upload() {
    for (const char* name : {"a.py", "b.py", "é [1].txt", "src/lib/c.py", "src/.hidden"})
      Write(name, name);
  }

  void Write(const Path& name, std::string_view contents) const {
    MakeFolder((folder_ / name).parent_path());
    WriteFile(folder_ / name, contents, 0644);
  }

  void Link(const Path& name, const Path& target) const {
    std::filesystem::create_symlink(target, folder_ / name);
  }

  guest::Entries Read(const std::vector<std::string>& patterns, guest::Sources sources = {}) const {
    PackContext(folder_.path(), folder_ / ".dockerignore", patterns,
                OpenFile(scratch_ / "tar", O_WRONLY | O_CREAT | O_TRUNC));
    sources.mutable_patterns()->Assign(patterns.begin(), patterns.end());
    return EntryReader(std::make_shared<Context>(scratch_ / "tar", 1_MiB), sources)();
  }

  std::vector<std::string> Names(const std::vector<std::string>& patterns,
                                 guest::Sources sources = {}) const {
    std::vector<std::string> names;
    const guest::Entries batch = Read(patterns, std::move(sources));
    for (const guest::Entry& entry : batch.entries()) {
      if (entry.name() != ".")
        names.push_back(entry.name() + (entry.alone() ? " alone" : "") +
                        (S_ISLNK(entry.mode()) ? " link" : ""));
    }
    return names;
  }

  TemporaryFolder folder_;
  TemporaryFolder scratch_;
};

TEST_F(Upload, AFolderStandsForItsContentsAndAFileForItself) {
  EXPECT_THAT(Names({"./src/"}), ElementsAre(".hidden", "lib", "lib/c.py"));
  EXPECT_THAT(Names({"*.py", "/src/lib/c.py"}),
              ElementsAre("a.py alone", "b.py alone", "c.py alone"));
  EXPECT_THAT(Names({"é [1].txt"}), ElementsAre("é [1].txt alone"));
  EXPECT_EQ(Names({"."}).size(), 7);
}

TEST_F(Upload, OnlyAWildcardMayMatchNothing) {
  EXPECT_THAT(Names({"a.py", "yarn.lock*"}), ElementsAre("a.py alone"));
  EXPECT_THAT([&] { Names({"a.py", "yarn.lock"}); }, ThrowsMessage<Error>(HasSubstr("yarn.lock")));
}

TEST_F(Upload, ALinkIsFollowedWhereASourceNamesItAndCopiedInsideAFolder) {
  Link("src/latest", "lib/c.py");
  Link("short", "/src/lib");
  Link("round", "round");
  EXPECT_EQ(Read({"src/l*t"}).entries(0).data(), "src/lib/c.py");
  EXPECT_THAT(Names({"src/latest", "short", "s*/c.py", "round"}),
              ElementsAre("latest alone", "c.py", "c.py alone", "round alone link"));
  EXPECT_THAT(Names({"src"}), ElementsAre(".hidden", "latest link", "lib", "lib/c.py"));
}

TEST_F(Upload, NothingOutsideTheFolderIsSent) {
  WriteFile(scratch_ / "secret", "private");
  Link("link", scratch_.path());
  Link("up", ".." / scratch_.path().filename());
  EXPECT_THAT(Names({"link", "up"}), ElementsAre("link alone link", "up alone link"));
  for (const Path& source :
       {Path("link/secret"), Path("up/secret"), ".." / scratch_.path().filename() / "secret"})
    EXPECT_THROW(Names({source}), Error) << source;
}

TEST_F(Upload, ParentsAreKeptAndFilesExcludedOnRequest) {
  guest::Sources sources;
  sources.set_keep_parents(true);
  EXPECT_THAT(Names({"**/c.py"}, sources), ElementsAre("src", "src/lib", "src/lib/c.py"));
  EXPECT_THAT(Names({"src/./lib/*"}, sources), ElementsAre("lib", "lib/c.py"));
  sources.Clear();
  sources.add_excludes("**/[bc].py");
  EXPECT_THAT(Names({"*.py", "src"}, sources), ElementsAre("a.py alone", ".hidden", "lib"));
}

TEST_F(Upload, WildcardsOverLinksToTheirOwnFolderComeToAnEnd) {
  for (const char* name : {"p", "q", "r", "s"}) Link(name, ".");
  std::string pattern;
  for (int i = 0; i < 40; ++i) pattern += "[pqrs]/";
  EXPECT_THAT([&] { Names({pattern}); }, ThrowsMessage<Error>(HasSubstr("match too much")));
}

TEST_F(Upload, AnyTarFileServesUpToALimit) {
  std::filesystem::create_hard_link(folder_ / "a.py", folder_ / "src/lib/same");
  ASSERT_TRUE(Await(Capture({.argv = {"/bin/tar", "-czf", scratch_ / "own", "-C", folder_.path(),
                                      "./a.py", "src/lib/same"},
                             .environment = CurrentEnvironment()}))
                  .status.ok());
  const Context context(scratch_ / "own", 1_MiB);
  EXPECT_THAT(context.List(""), ElementsAre("a.py", "src"));
  EXPECT_EQ(context.Read("src/lib/same", 0, 4), "a.py");
  EXPECT_THAT([&] { Context(scratch_ / "own", 3); }, ThrowsMessage<Error>(HasSubstr("holds over")));
}

TEST_F(Upload, DockerignoreLeavesFilesOut) {
  Write(".dockerignore", "\uFEFF# comment\r\n**/*.py\r\n!src/lib/c.py\r\n/*.txt \r\n.*\r\n");
  EXPECT_THAT(Names({"."}), ElementsAre("src", "src/.hidden", "src/lib", "src/lib/c.py"));
  EXPECT_TRUE(IgnoreRules("node_modules/").Covers("node_modules/a/b"));
  EXPECT_FALSE(IgnoreRules("node_modules/").Covers("web/node_modules"));
}

TEST_F(Upload, ADockerignoreThatCannotBeReadLetsNothingThrough) {
  Write(".dockerignore", std::string("s\0r\0c\0", 6));
  EXPECT_THAT([&] { Names({"."}); }, ThrowsMessage<Error>(HasSubstr("not text in UTF-8")));
}

TEST_F(Upload, WhatIsNotATarFileIsRefused) {
  EXPECT_THAT([&] { Context(folder_ / "a.py", 1_MiB); },
              ThrowsMessage<Error>(HasSubstr("not a tar file")));
}

TEST_F(Upload, ADisksDigestDoesNotDependOnItsHoles) {
  const std::string zeros(1_MiB, '\0');
  Write("dense", zeros + "x");
  WriteAt(OpenFile(folder_ / "sparse", O_WRONLY | O_CREAT).get(), 1_MiB, "x");
  Write("moved", "x" + zeros);
  EXPECT_EQ(DiskDigest(folder_ / "dense"), DiskDigest(folder_ / "sparse"));
  EXPECT_NE(DiskDigest(folder_ / "dense"), DiskDigest(folder_ / "moved"));
}

TEST(IgnoreRules, ManyWildcardsTakeNoLongerThanAFew) {
  std::string pattern;
  std::string path;
  for (int i = 0; i < 40; ++i) {
    pattern += "**/";
    path += "a/";
  }
  EXPECT_FALSE(IgnoreRules(pattern + "b").Covers(path + "c"));
  EXPECT_TRUE(IgnoreRules(pattern + "b").Covers(path + "b/c"));
  EXPECT_TRUE(IgnoreRules("**/a/b/**/c").Covers("a/a/b/b/c"));
  EXPECT_FALSE(IgnoreRules("a/**").Covers("a"));
}

}  // namespace
}  // namespace bulkhead::recipe
