#include "base/io/erofs.h"

#include "base/io/files.h"
#include "base/io/process.h"
#include "base/text/format.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

TEST(Erofs, WhatIsWrittenIsWhatTheFormatsOwnToolsRead) {
  const uid_t us = geteuid();
  const auto entry = [&](std::string name, mode_t mode) {
    return ErofsEntry{
        std::move(name),
        {.st_mode = mode, .st_uid = us, .st_gid = getegid(), .st_mtim = {1'700'000'000}}};
  };
  ErofsEntry root = entry("", S_IFDIR | 0755);
  ErofsEntry file = entry("file", S_IFREG | 0640);
  file.status.st_size = 5000;
  file.first_block = 1;
  root.children.push_back(file);
  root.children.emplace_back(entry("link", S_IFLNK | 0777)).target = "file";
  // Several blocks of names, some of which sort before ".".
  ErofsEntry& folder = root.children.emplace_back(entry("many", S_IFDIR | 0700));
  for (int i = 0; i < 400; ++i)
    folder.children.push_back(
        entry(Format("{}{}é{}", "-z"[i % 2], i, std::string(i % 200, 'n')), S_IFREG | 0600));

  const ErofsMetadata metadata = DescribeErofs(root, 3, std::string(16, 'u'));
  const TemporaryFolder scratch;
  WriteFile(scratch / "image", metadata.head + std::string(2 * kErofsBlock, 'x') + metadata.tail);
  const ProcessOutput fsck =
      Await(Capture({.argv = {FindProgram("fsck.erofs").value(), "--preserve-perms",
                              "--extract=" + (scratch / "out").native(), scratch / "image"}}));
  ASSERT_TRUE(fsck.status.ok()) << fsck.err;
  EXPECT_EQ(ReadFile(scratch / "out/link"), std::string(5000, 'x'));
  EXPECT_EQ(fs::status(scratch / "out/file").permissions(), fs::perms{0640});
  for (const ErofsEntry& each : folder.children)
    EXPECT_TRUE(Exists(scratch / "out/many" / each.name)) << each.name;
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "out/many"), {}), 400);
}

}  // namespace
}  // namespace bulkhead
