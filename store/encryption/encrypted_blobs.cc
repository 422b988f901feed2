#include "store/encryption/encrypted_blobs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/lanes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "store/blobs/packed_file.h"
#include "store/encryption/segments.h"

namespace bulkhead {
namespace {

constexpr size_t kSegmentsAtOnce = 128;

Tenant OwnerOfBlob(std::string_view blob) { return Tenant(Split(blob, '/').at(1)); }

// Turns a source into the source of its encrypted blob.
class Encryptor {
 public:
  Encryptor(const SecretKey& key, const std::string& blob, ByteSource plain)
      : header_(Segments::NewHeader(key)),
        segments_(key, blob, header_),
        plain_(std::move(plain)) {}

  Task<std::string> Next() {
    if (ended_) co_return "";
    const size_t lacking = Segments::kPlainBytes - rest_.size();
    std::string piece = co_await ReadAtLeast(plain_, lacking);
    ended_ = piece.size() < lacking;
    piece.insert(0, rest_);
    const size_t size = piece.size();
    const size_t whole = size / Segments::kPlainBytes;
    rest_ = piece.substr(whole * Segments::kPlainBytes);
    const std::string stored = co_await OffloadIfLarge(
        size, [segments = segments_, first = std::exchange(next_, next_ + whole),
               piece = std::move(piece), ended = ended_] {
          return segments.Encrypt(first, piece,
                                  ended ? Segments::Part::kEnd : Segments::Part::kMiddle);
        });
    co_return std::exchange(header_, {}) + stored;
  }

 private:
  std::string header_;  // Until it has been given.
  const Segments segments_;
  const ByteSource plain_;
  std::string rest_;  // Less than a segment.
  uint64_t next_ = 0;
  bool ended_ = false;
};

class EncryptedBlobs final : public BlobStore {
 public:
  EncryptedBlobs(std::unique_ptr<BlobStore> plain, StorageKeys& keys, StorageUsage& usage)
      : plain_(std::move(plain)), keys_(keys), usage_(usage) {}

  Task<> Put(std::string key, std::string bytes) override {
    if (!IsEncrypted(key)) co_return co_await plain_->Put(key, std::move(bytes));
    co_await Write(key, PiecesOf(std::move(bytes)));
  }

  Task<> PutPieces(std::string key, Pieces pieces) override {
    if (!IsEncrypted(key)) co_return co_await plain_->PutPieces(key, std::move(pieces));
    co_await usage_.Add(OwnerOfBlob(key), co_await Write(key, pieces));
  }

  Task<> PutFile(std::string key, SharedFd file) override {
    if (!IsEncrypted(key)) co_return co_await plain_->PutFile(key, std::move(file));
    // One that is there may be under a key that was destroyed.
    if (!co_await Failure(Open(key)) && co_await Renew(key)) co_return;
    struct stat status{};
    Checked(fstat(file->get(), &status), "inspect a file");
    const auto pack = [file]() -> ByteSource {
      return [packer = std::make_shared<FilePacker>(file)] {
        return Offload(Lane::kComputing, [packer] { return packer->Next(4_MiB); });
      };
    };
    co_await PutPieces(key, {static_cast<uint64_t>(status.st_blocks) * S_BLKSIZE, pack});
  }

  Task<std::string> Get(std::string key) override {
    if (!IsEncrypted(key)) co_return co_await plain_->Get(key);
    std::string whole;
    co_await ReadWhole(key, [&](std::string part) -> Task<> { co_return void(whole += part); });
    co_return whole;
  }

  Task<std::string> GetRange(std::string key, uint64_t offset, size_t length) override {
    if (!IsEncrypted(key)) co_return co_await plain_->GetRange(key, offset, length);
    const size_t skipped = offset % Segments::kPlainBytes;
    const size_t count = (skipped + std::max<size_t>(length, 1) - 1) / Segments::kPlainBytes + 1;
    std::string bytes =
        co_await Read(key, co_await Open(key), offset / Segments::kPlainBytes, count);
    bytes.erase(0, skipped);
    bytes.resize(std::min(bytes.size(), length));
    co_return bytes;
  }

  Task<> GetFile(std::string key, Path file) override {
    if (!IsEncrypted(key)) co_return co_await plain_->GetFile(key, std::move(file));
    const TemporaryFolder draft(file.parent_path(), ".draft-");
    // Two hosts may store the same file at once, and the later replaces the one that we read.
    for (;;) {
      const std::string header = co_await HeaderOf(key);
      const auto error = co_await Failure(Unpack(key, draft / "file"));
      if (!error) break;
      if (error->code() != Code::kDataLoss || header == co_await HeaderOf(key)) throw Error(*error);
    }
    Checked(rename((draft / "file").c_str(), file.c_str()), "rename a file");
  }

  Task<> Remove(std::string key) override { return plain_->Remove(std::move(key)); }
  Task<bool> Renew(std::string key) override { return plain_->Renew(std::move(key)); }
  Task<> Walk(std::string folder, Visitor visit) override {
    return plain_->Walk(std::move(folder), std::move(visit));
  }

 private:
  // Returns how many bytes it stored.
  Task<uint64_t> Write(const std::string& blob, Pieces pieces) {
    const SecretKey key = co_await keys_.ForWriting(OwnerOfBlob(blob));
    uint64_t stored = 0;
    const auto open = [&]() -> ByteSource {
      return [&stored, encryptor = std::make_shared<Encryptor>(
                           key, blob, pieces.open())]() -> Task<std::string> {
        std::string next = co_await encryptor->Next();
        stored += next.size();
        co_return next;
      };
    };
    co_await plain_->PutPieces(blob, {pieces.size, open});
    co_return stored;
  }

  Task<std::string> HeaderOf(const std::string& blob) {
    return plain_->GetRange(blob, 0, Segments::kHeaderBytes);
  }

  Task<Segments> Open(const std::string& blob) {
    const std::string header = co_await HeaderOf(blob);
    co_return Segments(co_await keys_.ForReading(OwnerOfBlob(blob), Segments::KeyIdIn(header)),
                       blob, header);
  }

  Task<std::string> Read(const std::string& blob, Segments segments, uint64_t first, size_t count) {
    const size_t wanted = count * Segments::kStoredBytes;
    std::string stored = co_await plain_->GetRange(blob, Segments::OffsetOf(first), wanted);
    const size_t size = stored.size();
    co_return co_await OffloadIfLarge(size, [=, stored = std::move(stored)] {
      return segments.Decrypt(first, stored,
                              size < wanted ? Segments::Part::kEnd : Segments::Part::kMiddle);
    });
  }

  Task<> ReadWhole(const std::string& blob, std::function<Task<>(std::string)> take) {
    const Segments segments = co_await Open(blob);
    for (uint64_t first = 0;; first += kSegmentsAtOnce) {
      std::string part = co_await Read(blob, segments, first, kSegmentsAtOnce);
      const bool last = part.size() < kSegmentsAtOnce * Segments::kPlainBytes;
      co_await take(std::move(part));
      if (last) co_return;
    }
  }

  Task<> Unpack(const std::string& blob, Path file) {
    const auto unpacker =
        std::make_shared<FileUnpacker>(OpenFile(file, O_WRONLY | O_CREAT | O_TRUNC));
    co_await ReadWhole(blob, [&](std::string part) {
      return Offload(Lane::kComputing, [unpacker, part = std::move(part)] { unpacker->Add(part); });
    });
    co_await Offload(Lane::kWriting, [unpacker] { unpacker->Finish(); });
  }

  const std::unique_ptr<BlobStore> plain_;
  StorageKeys& keys_;
  StorageUsage& usage_;
};

}  // namespace

std::string EncryptedBlob(std::string_view folder, const Tenant& tenant, std::string_view name) {
  return Format("{}/{}/{}.enc", folder, tenant.str(), name);
}

std::unique_ptr<BlobStore> WithEncryption(std::unique_ptr<BlobStore> plain, StorageKeys& keys,
                                          StorageUsage& usage) {
  return std::make_unique<EncryptedBlobs>(std::move(plain), keys, usage);
}

}  // namespace bulkhead
