#include "store/blobs/block_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <thread>

#include "base/crypto.h"
#include "base/error.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

constexpr size_t kChecksumBytes = 8;
// Both the lock, and a count that is never less than what the blocks take.
constexpr const char* kUsageFile = "usage";

struct StoredBlock {
  std::pair<time_t, long> used_at;
  uint64_t bytes;
  std::string file;
};

uint64_t SpaceFor(uint64_t file_size) { return (file_size + 4_KiB - 1) / 4_KiB * 4_KiB; }

uint64_t BlockChecksum(std::string_view key, uint64_t index, std::string_view block) {
  return XXH3_64bits_withSeed(block.data(), block.size(),
                              XXH3_64bits_withSeed(key.data(), key.size(), index));
}

// The kernel's own stamps are too coarse to tell the order of uses.
void MarkUsed(const Path& file) {
  std::error_code evicted;
  fs::last_write_time(file, fs::file_time_type::clock::now(), evicted);
}

std::vector<StoredBlock> BlocksBelow(const Path& folder) {
  std::vector<StoredBlock> blocks;
  std::error_code absent;
  for (fs::recursive_directory_iterator walk(folder, absent); walk != decltype(walk)();
       walk.increment(absent)) {
    const Path& file = walk->path();
    struct stat status{};
    if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (file.filename() == kUsageFile) continue;
    blocks.push_back(
        {{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, SpaceFor(status.st_size), file});
  }
  return blocks;
}

uint64_t SpaceOf(const std::vector<StoredBlock>& blocks) {
  uint64_t bytes = 0;
  for (const StoredBlock& block : blocks) bytes += block.bytes;
  return bytes;
}

}  // namespace

BlockFolder::BlockFolder(Path root, uint64_t limit) : root_(std::move(root)), limit_(limit) {
  usage_.Set(static_cast<double>(RecordedUsage().value_or(0)));
}

std::optional<std::string> BlockFolder::Read(std::string_view key, uint64_t index) const {
  const Path file = FolderOf(key) / std::to_string(index);
  const Fd opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened) return std::nullopt;
  std::string block = ReadAt(opened.get(), 0, kBlockBytes + kChecksumBytes);
  if (block.size() < kChecksumBytes) return std::nullopt;
  const size_t size = block.size() - kChecksumBytes;
  const auto checksum = ReadLittleEndian<uint64_t>(std::string_view(block).substr(size));
  block.resize(size);
  if (checksum != BlockChecksum(key, index, block)) return std::nullopt;
  MarkUsed(file);
  return block;
}

void BlockFolder::Write(std::string_view key, uint64_t first, std::string_view bytes,
                        bool ends_blob) {
  const size_t whole_blocks = bytes.size() / kBlockBytes;
  const uint64_t needed = whole_blocks * SpaceFor(kBlockBytes + kChecksumBytes) +
                          (ends_blob ? SpaceFor(bytes.size() % kBlockBytes + kChecksumBytes) : 0);
  if (needed > limit_) return;

  const Fd lock = Lock();
  // A count from before we started may have been lost with the power.
  std::optional<uint64_t> used = counted_.exchange(true) ? RecordedUsage() : std::nullopt;
  if (!used) used = SpaceOf(BlocksBelow(root_));
  // With room to spare, since it takes a look at every block.
  if (*used + needed > limit_) used = ShrinkTo(std::min(limit_ - needed, limit_ / 10 * 9));
  RecordUsage(lock, *used + needed);

  const Path folder = FolderOf(key);
  MakeFolder(folder);
  for (size_t i = 0; i < whole_blocks + ends_blob; ++i) {
    std::string block(bytes.substr(i * kBlockBytes, kBlockBytes));
    AppendLittleEndian(block, BlockChecksum(key, first + i, block));
    const Path file = folder / std::to_string(first + i);
    WriteFile(file, block);
    MarkUsed(file);
  }
}

void BlockFolder::Remove(std::string_view key) {
  if (!Exists(FolderOf(key))) return;
  const Fd lock = Lock();
  const uint64_t freed = SpaceOf(BlocksBelow(FolderOf(key)));
  RemoveTree(FolderOf(key));
  if (const auto used = RecordedUsage()) RecordUsage(lock, *used - std::min(*used, freed));
}

Path BlockFolder::FolderOf(std::string_view key) const {
  return root_ / Sha256Hex(key).substr(0, 32);
}

// A process that was frozen while it held the lock must not hold up the others.
Fd BlockFolder::Lock() const {
  MakeFolder(root_);
  for (const Stopwatch waited; waited.Elapsed() < 1s; std::this_thread::sleep_for(1ms)) {
    if (std::optional<Fd> lock = TryLock(root_ / kUsageFile)) return std::move(*lock);
  }
  Fail(Code::kTimedOut, "another process holds the cache's lock");
}

std::optional<uint64_t> BlockFolder::RecordedUsage() const {
  const Fd file(open((root_ / kUsageFile).c_str(), O_RDONLY | O_CLOEXEC));
  const std::string count = file ? ReadAt(file.get(), 0, sizeof(uint64_t)) : "";
  if (count.size() < sizeof(uint64_t)) return std::nullopt;
  return std::min(ReadLittleEndian<uint64_t>(count), limit_);
}

void BlockFolder::RecordUsage(const Fd& lock, uint64_t bytes) {
  std::string count;
  AppendLittleEndian(count, bytes);
  WriteAt(lock.get(), 0, count);
  usage_.Set(static_cast<double>(bytes));
}

uint64_t BlockFolder::ShrinkTo(uint64_t bytes) const {
  std::vector<StoredBlock> blocks = BlocksBelow(root_);
  std::ranges::sort(blocks, {}, &StoredBlock::used_at);
  uint64_t used = SpaceOf(blocks);
  for (const StoredBlock& block : blocks) {
    if (used <= bytes) break;
    if (unlink(block.file.c_str()) == 0) used -= block.bytes;
    rmdir(Path(block.file).parent_path().c_str());  // If that was its last.
  }
  return used;
}

}  // namespace bulkhead
