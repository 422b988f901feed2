#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "worker/backends/qemu/imprint/recorder/parts.h"
#include "worker/backends/qemu/preload/contract.h"

namespace bulkhead::imprint {

Base::Base() {
  struct stat status{};
  if (fstat(kKeptFd, &status) != 0) return;
  void* const mapped = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, kKeptFd, 0);
  if (mapped == MAP_FAILED) return;
  bytes_ = static_cast<const char*>(mapped);
  size_ = status.st_size;
  const auto& header = *static_cast<const Header*>(mapped);
  regions_ = {header.regions.data(), header.region_count};
}

Base::~Base() {
  if (bytes_) munmap(const_cast<char*>(bytes_), size_);
}

Base::Match Base::Find(uint64_t start, uint64_t end) {
  while (!regions_.empty() &&
         (regions_[0].source != kChangesFd || regions_[0].address + regions_[0].size <= start))
    regions_ = regions_.subspan(1);
  if (regions_.empty() || regions_[0].address > start) return {};
  const Region& region = regions_[0];
  Match match{.offset = region.offset + start - region.address};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const char* const present = reinterpret_cast<const char*>(start);
  while (start + match.size < std::min(end, region.address + region.size) &&
         memcmp(present + match.size, bytes_ + match.offset + match.size, kPageBytes) == 0)
    match.size += kPageBytes;
  return match;
}

}  // namespace bulkhead::imprint
