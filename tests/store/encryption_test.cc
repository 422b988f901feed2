#include <fcntl.h>

#include "base/crypto.h"
#include "base/text/text.h"
#include "store/encryption/encrypted_blobs.h"
#include "store/encryption/segments.h"
#include "store/store.h"
#include "tests/support/async.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

class Encryption : public testing::Test {
 protected:
  Encryption() { Await(store_.Open()); }

  Path FileOf(const std::string& blob) const { return folder_ / "blobs" / blob; }
  std::string Get() { return Await(blobs_.Get(blob_)); }

  LocalServer nats_{LocalServer::kNats};
  TemporaryFolder folder_;
  Store store_{StoreConfig(nats_, folder_)};
  BlobStore& blobs_ = *store_.blobs;
  StorageKeys& keys_ = store_.storage_keys;
  const Path key_file_ = store_.config.storage().key();
  const Tenant tenant_{"t"};
  const std::string blob_ = EncryptedBlob("jobs", tenant_, "b");
};

TEST_F(Encryption, GivesBackAnyPartOfABlobOfAnySize) {
  for (const size_t size : {size_t{0}, size_t{1}, 64_KiB - 1, 64_KiB, 64_KiB + 1, 300_KiB, 8_MiB}) {
    const std::string bytes = RandomBytes(size);
    Await(blobs_.Put(blob_, bytes));
    EXPECT_TRUE(Get() == bytes) << size;
    for (const size_t offset : {size_t{0}, size / 3, size - size / 5, size}) {
      for (const size_t length : {size_t{0}, size_t{16}, 64_KiB, 200_KiB})
        EXPECT_TRUE(Await(blobs_.GetRange(blob_, offset, length)) == bytes.substr(offset, length))
            << size << ' ' << offset << ' ' << length;
    }
  }
}

TEST_F(Encryption, HidesAFileAndKeepsItsHoles) {
  const SharedFd file = Share(OpenFile(folder_ / "file", O_RDWR | O_CREAT));
  WriteAt(file->get(), 9_MiB, "a canary" + RandomBytes(5_MiB));
  Await(blobs_.PutFile(blob_, file));
  const std::string stored = ReadFile(FileOf(blob_));
  EXPECT_LT(stored.size(), 6_MiB);
  EXPECT_EQ(stored.find("a canary"), stored.npos);
  Await(blobs_.PutFile(blob_, file));
  EXPECT_TRUE(ReadFile(FileOf(blob_)) == stored);
  Await(blobs_.GetFile(blob_, folder_ / "copy"));
  EXPECT_TRUE(ReadFile(folder_ / "copy") == ReadFile(folder_ / "file"));
}

TEST_F(Encryption, NoticesABlobThatWasChangedCutShortOrMoved) {
  Await(blobs_.Put(blob_, RandomBytes(150_KiB)));
  const std::string stored = ReadFile(FileOf(blob_));
  const std::string other = EncryptedBlob("jobs", tenant_, "other");
  WriteFile(FileOf(other), stored);
  EXPECT_THAT(ErrorOf(blobs_.Get(other)), StartsWith("DATA_LOSS"));
  for (const size_t at : {size_t{0}, size_t{5}, size_t{10}, size_t{20}, Segments::OffsetOf(0),
                          Segments::OffsetOf(2), stored.size() - 1}) {
    WriteFile(FileOf(blob_), stored.substr(0, at));
    EXPECT_THAT(ErrorOf(blobs_.Get(blob_)), StartsWith("DATA_LOSS")) << at;
    WriteFile(FileOf(blob_), std::string(stored).replace(at, 1, 1, static_cast<char>(~stored[at])));
    EXPECT_THAT(ErrorOf(blobs_.Get(blob_)), StartsWith("DATA_LOSS")) << at;
  }
}

TEST_F(Encryption, RotationRewritesNoDataAndFreesTheOldKey) {
  Await(blobs_.Put(blob_, "kept"));
  const std::string stored = ReadFile(FileOf(blob_));
  const std::string old_key = ReadFile(key_file_);
  const std::string new_key = RandomHex(32);
  WriteFile(key_file_, new_key);
  EXPECT_THAT(ErrorOf(keys_.Rotate(tenant_)),
              AllOf(StartsWith("PERMISSION_DENIED"), HasSubstr("Nothing is lost")));
  WriteFile(key_file_, old_key + new_key);
  EXPECT_EQ(Get(), "kept");
  Await(keys_.Rotate(tenant_));
  WriteFile(key_file_, new_key);
  EXPECT_EQ(Get(), "kept");
  EXPECT_EQ(ReadFile(FileOf(blob_)), stored);
}

TEST_F(Encryption, ATenantsOwnKeyAloneOpensItsData) {
  Await(blobs_.Put(blob_, "kept"));
  EnsureKeyFile(folder_ / "t.key");
  EXPECT_TRUE(Await(keys_.Rotate(tenant_)).own());
  EXPECT_EQ(Get(), "kept");
  RemoveTree(folder_ / "t.key");
  EXPECT_THAT(ErrorOf([&] { Get(); }), AllOf(StartsWith("PERMISSION_DENIED"), HasSubstr("t.key")));
  EXPECT_THAT(ErrorOf(blobs_.Put(blob_, "new")), StartsWith("PERMISSION_DENIED"));
}

TEST_F(Encryption, DestroyingAKeyDestroysThatTenantsDataEvenIfItIsInterrupted) {
  const std::string others = EncryptedBlob("jobs", Tenant("u"), "b");
  Await(All(blobs_.Put(blob_, "gone"), blobs_.Put(others, "kept")));
  const auto remove_data = [](bool fails) -> Task<> {
    if (fails) Fail(Code::kUnavailable, "interrupted");
    co_return;
  };
  EXPECT_THAT(ErrorOf(keys_.Destroy(tenant_, remove_data(true))), HasSubstr("interrupted"));
  EXPECT_THAT(ErrorOf([&] { Get(); }), HasSubstr("was destroyed"));
  EXPECT_THAT(ErrorOf(blobs_.Put(blob_, "new")), HasSubstr("storage-key destroy t"));

  Await(keys_.Destroy(tenant_, remove_data(false)));
  Await(keys_.ForWriting(tenant_));
  EXPECT_THAT(ErrorOf([&] { Get(); }), HasSubstr("was destroyed"));
  EXPECT_EQ(Await(blobs_.Get(others)), "kept");
}

TEST(KeyFile, MayBeSavedInAnyWayOrSaysWhatIsWrong) {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& text) {
    WriteFile(folder / "key", text);
    return Hex(ReadKeyFile(folder / "key").back().bytes());
  };
  const std::string key(64, 'a');
  for (const std::string& text : {key, "\xEF\xBB\xBF" + key + "\r\n",
                                  "# é\n" + RandomHex(32) + "\n\n " + std::string(64, 'A') + " \n"})
    EXPECT_EQ(read(text), key);
  EXPECT_THAT(ErrorOf([&] { read(""); }), HasSubstr("holds no key"));
  for (const std::string& line : {key + key, key.substr(1), "z" + key.substr(1)})
    EXPECT_THAT(ErrorOf([&] { read("\n" + line); }),
                AllOf(HasSubstr("line 2"), Not(HasSubstr("aaaa"))));
}

}  // namespace

}  // namespace bulkhead
