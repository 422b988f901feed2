#include "store/blobs/s3/blob_store.h"

#include <fcntl.h>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/io/socket.h"
#include "base/text/text.h"
#include "store/blobs/blob_cache.h"
#include "tests/support/async.h"
#include "tests/support/isolation.h"
#include "tests/support/test_host.h"
#include "tests/support/weed.h"

namespace bulkhead {
namespace {

std::vector<std::string> KeysBelow(BlobStore& blobs, const std::string& folder) {
  std::vector<std::string> keys;
  for (const BlobStore::Entry& entry : Await(blobs.List(folder))) keys.push_back(entry.key);
  std::ranges::sort(keys);
  return keys;
}

void CheckBytes(BlobStore& blobs) {
  EXPECT_THAT(KeysBelow(blobs, "a"), IsEmpty());
  EXPECT_THAT(ErrorOf(blobs.Get("a/none")), StartsWith("NOT_FOUND"));
  EXPECT_THAT(ErrorOf(blobs.GetRange("a/none", 0, 1)), StartsWith("NOT_FOUND"));
  EXPECT_THAT(ErrorOf([&] { Await(blobs.Put("a/../b", "")); }), HasSubstr("bad blob key"));

  const std::string large = RandomBytes(8_MiB);
  for (const std::string& bytes : {std::string("few"), large + "more"}) {
    Await(blobs.PutPieces("pieces/some", PiecesOf(bytes)));
    EXPECT_TRUE(Await(blobs.Get("pieces/some")) == bytes);
  }
  Await(All(blobs.Put("a/t/digits", "0123456789"), blobs.Put("a/empty", ""),
            blobs.Put("a/large", large), blobs.Put("ab/other", "x")));
  EXPECT_EQ(Await(blobs.Get("a/t/digits")), "0123456789");
  EXPECT_EQ(Await(blobs.Get("a/empty")), "");
  EXPECT_TRUE(Await(blobs.Get("a/large")) == large);
  EXPECT_EQ(Await(blobs.GetRange("a/t/digits", 2, 3)), "234");
  EXPECT_EQ(Await(blobs.GetRange("a/t/digits", 8, 5)), "89");
  EXPECT_EQ(Await(blobs.GetRange("a/t/digits", 10, 5)), "");
  EXPECT_EQ(Await(blobs.GetRange("a/t/digits", 1_MiB, 5)), "");
  EXPECT_EQ(Await(blobs.GetRange("a/t/digits", 2, 0)), "");
  EXPECT_TRUE(Await(blobs.GetRange("a/large", 7_MiB - 1, 2_MiB)) == large.substr(7_MiB - 1));

  EXPECT_THAT(KeysBelow(blobs, "a"), ElementsAre("a/empty", "a/large", "a/t/digits"));
  const BlobStore::Entry entry = Await(blobs.List("a/t")).at(0);
  EXPECT_EQ(entry.bytes, 10);
  EXPECT_LT(std::chrono::abs(WallNow() - entry.stored_at), 5min);

  Await(All(blobs.Remove("a/t/digits"), blobs.Remove("a/none")));
  EXPECT_THAT(ErrorOf(blobs.GetRange("a/t/digits", 0, 1)), StartsWith("NOT_FOUND"));
  EXPECT_THAT(KeysBelow(blobs, "a"), ElementsAre("a/empty", "a/large"));
}

void CheckFiles(BlobStore& blobs) {
  const TemporaryFolder folder;
  const SharedFd image = Share(OpenFile(folder / "image", O_RDWR | O_CREAT));
  const std::string data = RandomBytes(9_MiB) + std::string(2_MiB, '\0') + "end";
  SetFileSize(*image, 16384_MiB);
  WriteAt(image->get(), 5000_MiB + 1, data);
  Await(blobs.PutFile("f/image", image));
  EXPECT_EQ(Await(blobs.GetRange("f/image", 0, 1)).size(), 1);

  // The second time it only counts as new, so what it is given does not matter.
  const SharedFd empty = Share(OpenFile(folder / "empty", O_RDWR | O_CREAT));
  const WallTime first = Await(blobs.List("f")).at(0).stored_at;
  EXPECT_TRUE(Eventually([&] {
    Await(blobs.PutFile("f/image", empty));
    return Await(blobs.List("f")).at(0).stored_at > first;
  }));
  EXPECT_THAT(KeysBelow(blobs, "f"), ElementsAre("f/image"));

  Await(blobs.GetFile("f/image", folder / "copy"));
  const Fd copy = OpenFile(folder / "copy", O_RDONLY);
  EXPECT_EQ(std::filesystem::file_size(folder / "copy"), 16384_MiB);
  EXPECT_TRUE(ReadAt(copy.get(), 5000_MiB + 1, data.size()) == data);
  uint64_t allocated = 0;
  for (const Extent& extent : DataExtents(copy.get())) allocated += extent.length;
  EXPECT_LT(allocated, 16_MiB);

  Await(All(blobs.PutFile("f/empty", empty), blobs.Put("f/bytes", "text")));
  Await(All(blobs.GetFile("f/empty", folder / "1"), blobs.GetFile("f/bytes", folder / "2")));
  EXPECT_EQ(ReadFile(folder / "1"), "");
  EXPECT_EQ(ReadFile(folder / "2"), "text");
  Await(blobs.Remove("f/image"));
  EXPECT_THAT(KeysBelow(blobs, "f"), ElementsAre("f/bytes", "f/empty"));
  EXPECT_THAT(ErrorOf(blobs.GetFile("f/image", folder / "3")), StartsWith("NOT_FOUND"));
  EXPECT_FALSE(Exists(folder / "3"));
}

void CheckContract(BlobStore& blobs) {
  CheckBytes(blobs);
  CheckFiles(blobs);
}

TEST(BlobStore, InADirectoryKeepsTheContract) {
  const TemporaryFolder folder;
  CheckContract(*OpenDirectoryBlobStore(folder.path()));
}

TEST(BlobStore, InADirectoryRemovesTheDraftsThatACrashLeft) {
  const TemporaryFolder folder;
  for (const char* draft : {"a/.draft-old", "a/.draft-new"}) {
    MakeFolder(folder / draft);
    WriteFile(folder / draft / "file", "part");
  }
  for (const char* old : {"a/.draft-old", "a/.draft-old/file", "a/.draft-new"})
    std::filesystem::last_write_time(folder / old, std::chrono::file_clock::now() - 25h);
  EXPECT_THAT(KeysBelow(*OpenDirectoryBlobStore(folder.path()), "a"), IsEmpty());
  EXPECT_FALSE(Exists(folder / "a/.draft-old"));
  EXPECT_TRUE(Exists(folder / "a/.draft-new/file"));
}

TEST(BlobStore, BehindACacheKeepsTheContract) {
  const TemporaryFolder folder;
  CheckBytes(*WithCache(OpenDirectoryBlobStore(folder / "blobs"), "a", folder / "cache", 4_MiB));
}

// One test, because the server takes seconds to start.
TEST(BlobStore, InS3KeepsTheContractAndNeedsTheRightKey) {
  const std::optional<Path> program = FindProgram("weed");
  if (!program) {
    ASSERT_EQ(TestSetting("SKIP_NOTHING"), "") << "weed is not installed";
    GTEST_SKIP() << "weed is not installed; tools/test_programs.sh installs it";
  }
  const Weed weed(*program);
  Config::S3 config = Weed::Settings();
  const auto blobs = s3::OpenBlobStore(config, {});
  CheckContract(*blobs);

  config.set_secret_key("the-wrong-secret");
  EXPECT_THAT(ErrorOf(s3::OpenBlobStore(config, {})->Get("ab/other")),
              AllOf(StartsWith("INTERNAL"), HasSubstr("check s3.access_key and s3.secret_key"),
                    Not(HasSubstr("wrong-secret"))));
  config.clear_access_key();
  const Environment variables = {{"AWS_ACCESS_KEY_ID", "key"},
                                 {"AWS_SECRET_ACCESS_KEY", "the-secret\n"}};
  EXPECT_EQ(Await(s3::OpenBlobStore(config, variables)->Get("ab/other")), "x");
}

}  // namespace
}  // namespace bulkhead
