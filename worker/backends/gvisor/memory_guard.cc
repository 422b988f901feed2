#include "worker/backends/gvisor/memory_guard.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {

// The agent looks only so often, so the guest needs some leeway.
SentryMemory SentryMemory::LimitFor(const Resources& size) {
  const uint64_t memory = size.memory_mib * 1_MiB;
  return {.guest = memory + memory / 4 + 128_MiB, .kernel = memory / 2 + 512_MiB};
}

MemoryGuard::MemoryGuard(pid_t sentry, SentryMemory limit)
    : process_(Format("/proc/{}", sentry)), limit_(limit) {
  std::error_code gone;
  for (const Path& descriptor : std::filesystem::directory_iterator(process_ / "fd", gone)) {
    const bool holds_guest =
        std::filesystem::read_symlink(descriptor, gone).native().starts_with("/memfd:runsc-memory");
    if (struct stat status{}; holds_guest && stat(descriptor.c_str(), &status) == 0)
      files_.push_back({descriptor, status.st_ino});
  }
  if (files_.empty())
    Fail(Code::kInternal, "cannot find the memory of gVisor's guest, to limit it");
}

std::optional<Duration> MemoryGuard::TimeToSpare() {
  constexpr uint64_t kFastestGrowthPerMillisecond = 2_MiB;
  constexpr Duration kLongestExcuse = 30s;
  const SentryMemory used = Measure();
  const bool after_snapshot = std::exchange(after_snapshot_, false);
  if (used.kernel <= limit_.kernel) {
    excused_ = 0;
    excused_for_ = {};
  } else if (after_snapshot) {
    excused_ = std::min(used.kernel + 128_MiB, SentryMemory::kSnapshotFactor * limit_.kernel) -
               limit_.kernel;
  }
  const uint64_t most_kernel = limit_.kernel + (excused_for_ < kLongestExcuse ? excused_ : 0);
  if (used.guest > limit_.guest || used.kernel > most_kernel) return std::nullopt;
  const uint64_t left = std::min(limit_.guest - used.guest, most_kernel - used.kernel);
  const auto spare = std::clamp<Duration>(left / kFastestGrowthPerMillisecond * 1ms, 20ms, 500ms);
  excused_for_ += spare;
  return spare;
}

SentryMemory MemoryGuard::Measure() const {
  SentryMemory used;
  for (const auto& [descriptor, inode] : files_) {
    if (struct stat status{}; stat(descriptor.c_str(), &status) == 0 && status.st_ino == inode)
      used.guest += status.st_blocks * S_BLKSIZE;
  }
  const std::string sizes = ReadFile(process_ / "statm");  // In pages: all, resident, shared.
  const auto words = Split(sizes, ' ');
  const auto pages = [&](size_t i) { return ParseNumber<uint64_t>(words.at(i)).value_or(0); };
  used.kernel = (pages(1) - pages(2)) * 4_KiB;
  return used;
}

}  // namespace bulkhead
