#include "templates/recipe/context.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/io/disk_image.h"
#include "templates/recipe/ignore.h"

namespace bulkhead::recipe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Context : public testing::Test {
 protected:
  Context() {
    for (const char* name : {"a.py", "b.py", "é [1].txt", "src/lib/c.py", "src/.hidden"})
      Write(name, name);
  }

  void Write(const Path& name, std::string_view contents) const {
    MakeFolder((folder_ / name).parent_path());
    WriteFile(folder_ / name, contents, 0644);
  }

  ContextReader Read(const std::vector<std::string>& sources) const {
    PackContext(folder_.path(), sources, OpenFile(scratch_ / "tar", O_WRONLY | O_CREAT | O_TRUNC));
    return {scratch_ / "tar", sources};
  }

  std::vector<std::string> Names(const std::vector<std::string>& sources) const {
    std::vector<std::string> names;
    for (const guest::Entry& entry : Read(sources).Next()) {
      if (!entry.name().empty()) names.push_back(entry.name() + (entry.alone() ? " alone" : ""));
    }
    return names;
  }

  TemporaryFolder folder_;
  TemporaryFolder scratch_;
};

TEST_F(Context, AFolderStandsForItsContentsAndAFileForItself) {
  EXPECT_THAT(Names({"./src/"}), ElementsAre(".hidden", "lib", "lib/c.py"));
  EXPECT_THAT(Names({"*.py", "/src/lib/c.py"}),
              ElementsAre("a.py alone", "b.py alone", "c.py alone"));
  EXPECT_THAT(Names({"é [1].txt"}), ElementsAre("é [1].txt alone"));
  EXPECT_EQ(Names({"."}).size(), 7);
}

TEST_F(Context, NothingOutsideTheFolderIsSent) {
  WriteFile(scratch_ / "secret", "private");
  std::filesystem::create_symlink(scratch_.path(), folder_ / "link");
  const std::vector<guest::Entry> entries = Read({"link"}).Next();
  ASSERT_EQ(entries.size(), 1);
  EXPECT_TRUE(S_ISLNK(entries[0].mode()));
  for (const Path& source : {Path("link/secret"), ".." / scratch_.path().filename() / "secret"})
    EXPECT_THAT([&] { Names({source}); },
                ThrowsMessage<Error>(HasSubstr("is not in the build's folder")));
}

TEST_F(Context, TheDigestFollowsWhatIsCopiedAndNothingElse) {
  const std::string before = Read({"src"}).Digest();
  Write("a.py", "changed");
  std::filesystem::last_write_time(folder_ / "src/lib/c.py", {});
  EXPECT_EQ(Read({"src"}).Digest(), before);
  chmod((folder_ / "src/lib/c.py").c_str(), 0755);
  const std::string executable = Read({"src"}).Digest();
  EXPECT_NE(executable, before);
  Write("src/.hidden", std::string(256_KiB, 'x'));
  EXPECT_NE(Read({"src"}).Digest(), executable);
}

TEST_F(Context, DockerignoreLeavesFilesOut) {
  Write(".dockerignore", "\uFEFF# comment\r\n**/*.py\r\n!src/lib/c.py\r\n/*.txt \r\n.*\r\n");
  EXPECT_THAT(Names({"."}), ElementsAre("src", "src/.hidden", "src/lib", "src/lib/c.py"));
  EXPECT_TRUE(IgnoreRules("node_modules/").Covers("node_modules/a/b"));
  EXPECT_FALSE(IgnoreRules("node_modules/").Covers("web/node_modules"));
}

TEST_F(Context, ADockerignoreThatCannotBeReadLetsNothingThrough) {
  Write(".dockerignore", std::string("s\0r\0c\0", 6));
  EXPECT_THAT([&] { Names({"."}); }, ThrowsMessage<Error>(HasSubstr("not text in UTF-8")));
}

TEST_F(Context, WhatIsNotATarFileIsRefused) {
  EXPECT_THAT([&] { ContextReader(folder_ / "a.py", {"."}).Next(); },
              ThrowsMessage<Error>(HasSubstr("not a tar file")));
}

TEST_F(Context, ADisksDigestDoesNotDependOnItsHoles) {
  const std::string zeros(1_MiB, '\0');
  Write("dense", zeros + "x");
  WriteAt(OpenFile(folder_ / "sparse", O_WRONLY | O_CREAT).get(), 1_MiB, "x");
  Write("moved", "x" + zeros);
  EXPECT_EQ(DiskDigest(folder_ / "dense"), DiskDigest(folder_ / "sparse"));
  EXPECT_NE(DiskDigest(folder_ / "dense"), DiskDigest(folder_ / "moved"));
}

}  // namespace
}  // namespace bulkhead::recipe
