#include "snapshots/changes.h"

#include <xxhash.h>

#include "base/crypto.h"

namespace bulkhead {
namespace {

// Never stored. The secret keeps a guest from making two pages that look alike.
std::array<uint64_t, 2> QuickHash(std::string_view page) {
  static const std::string secret = RandomBytes(192);
  const XXH128_hash_t hash =
      XXH3_128bits_withSecret(page.data(), page.size(), secret.data(), secret.size());
  return {hash.low64, hash.high64};
}

}  // namespace

void ChangeLog::Add(Extent written) {
  const std::scoped_lock lock(mutex_);
  uncollected_.Add(written);
}

void ChangeLog::Add(const std::vector<Extent>& written) {
  for (const Extent& extent : written) Add(extent);
}

std::vector<Extent> ChangeLog::Collect() {
  const std::scoped_lock lock(mutex_);
  for (const Extent& extent : std::exchange(uncollected_, {}).extents()) collected_.Add(extent);
  return collected_.extents();
}

void ChangeLog::Forget() {
  const std::scoped_lock lock(mutex_);
  collected_ = {};
}

void PageHashes::Compare(const PageFile& source, const std::vector<Extent>& extents,
                         ChangeLog& log) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [offset, length] : extents) {
    const uint64_t end =
        (std::min(offset + length, source.size) + kPageBytes - 1) / kPageBytes * kPageBytes;
    for (uint64_t at = offset / kPageBytes * kPageBytes; at < end;) {
      const std::string bytes = source.Read({at, std::min(1_MiB, end - at)});
      for (std::string_view rest = bytes; !rest.empty();
           rest.remove_prefix(kPageBytes), at += kPageBytes) {
        const auto hash = QuickHash(rest.substr(0, kPageBytes));
        if (std::exchange(hashes_[at / kPageBytes], hash) != hash) log.Add(Extent{at, kPageBytes});
      }
    }
  }
}

void PageHashes::CompareFile(const PageFile& source, ChangeLog& log) {
  std::vector<Extent> extents;
  {
    const std::scoped_lock lock(mutex_);
    for (const Extent& extent : DataExtents(source.file->get())) ever_data_.Add(extent);
    extents = ever_data_.extents();
  }
  Compare(source, extents, log);
}

}  // namespace bulkhead
