#include "guest/files/copy_tree.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/bytes.h"
#include "base/io/file_tree.h"

namespace bulkhead::guest {
namespace {

TEST(CopyTree, KeepsHolesHardLinksAndExtendedAttributes) {
  const TemporaryFolder folder;
  MakeFolder(folder / "from");
  WriteAt(OpenFile(folder / "from/f", O_WRONLY | O_CREAT).get(), 8_MiB, "end");
  std::filesystem::create_hard_link(folder / "from/f", folder / "from/twin");
  if (setxattr((folder / "from/f").c_str(), "user.note", "kept", 4, 0) != 0)
    GTEST_SKIP() << "this file system has no extended attributes";

  CopyTree(folder / "from", folder / "to");
  struct stat status{};
  ASSERT_EQ(stat((folder / "to/f").c_str(), &status), 0);
  EXPECT_EQ(ReadFile(folder / "to/f", 16_MiB), std::string(8_MiB, '\0') + "end");
  EXPECT_LT(status.st_blocks * S_BLKSIZE, 1_MiB);
  EXPECT_EQ(status.st_nlink, 2);
  EXPECT_EQ(ReadAttributes(folder / "to/f").at("user.note"), "kept");
}

TEST(CopyTree, KeepsModesAndTimes) {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  MakeFolder(folder / "from", 0750);
  WriteFile(folder / "from/f", "x", 0640);
  const fs::file_time_type earlier = fs::last_write_time(folder / "from/f") - std::chrono::hours(1);
  for (const char* name : {"from/f", "from"}) fs::last_write_time(folder / name, earlier);

  CopyTree(folder / "from", folder / "to");
  for (const char* name : {"f", "."}) {
    EXPECT_EQ(fs::last_write_time(folder / "to" / name), earlier) << name;
    EXPECT_EQ(fs::status(folder / "to" / name).permissions(),
              fs::status(folder / "from" / name).permissions());
  }
}

}  // namespace
}  // namespace bulkhead::guest
