#include "snapshots/pages.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/error.h"
#include "store/reserve.h"

namespace bulkhead {
namespace {

constexpr size_t kPagesAtOnce = 256;

// Never stored. The secret keeps a guest from making two pages that look alike.
std::array<uint64_t, 2> QuickHash(std::string_view page) {
  static const std::string secret = RandomBytes(192);
  const XXH128_hash_t hash =
      XXH3_128bits_withSecret(page.data(), page.size(), secret.data(), secret.size());
  return {hash.low64, hash.high64};
}

std::string ReadPages(const PageFile& source, uint64_t first, size_t count) {
  std::string bytes =
      ReadAt(source.file->get(), source.base + first * kPageBytes, count * kPageBytes);
  if (bytes.size() != count * kPageBytes) Fail(Code::kInternal, "the VM went away as it was read");
  return bytes;
}

}  // namespace

PageScan ScanPages(const PageFile& source, const std::vector<Extent>& extents, Scanned scanned,
                   const KnownPages& before, const Path& scratch) {
  static const auto zero_hash = QuickHash(std::string(kPageBytes, '\0'));
  PageScan scan{.copies = Share(OpenFile(scratch, O_TMPFILE | O_RDWR))};
  auto known = before.begin();
  const auto pass_known_below = [&](uint64_t limit) {
    for (; known != before.end() && known->ref.number < limit; ++known) {
      if (scanned == Scanned::kChanges) scan.pages.push_back(*known);
    }
  };
  uint64_t number = 0;
  for (const Extent& extent : extents) {
    number = std::max(number, extent.offset / kPageBytes);
    const uint64_t end =
        (std::min(extent.offset + extent.length, source.size) + kPageBytes - 1) / kPageBytes;
    while (number < end) {
      const std::string bytes = ReadPages(source, number, std::min(kPagesAtOnce, end - number));
      std::string changed;
      for (size_t at = 0; at < bytes.size(); at += kPageBytes, ++number) {
        const std::string_view page = std::string_view(bytes).substr(at, kPageBytes);
        const auto hash = QuickHash(page);
        if (scanned == Scanned::kAllData && hash == zero_hash) continue;
        pass_known_below(number);
        if (known != before.end() && known->ref.number == number) {
          if (const KnownPage& old = *known++; old.quick_hash == hash) {
            scan.pages.push_back(old);
            continue;
          }
        }
        scan.changed.push_back(scan.pages.size());
        scan.pages.push_back({{static_cast<uint32_t>(number)}, hash});
        changed += page;
      }
      if (changed.empty()) continue;
      RequireDiskSpace(scratch, changed.size());
      WriteAll(scan.copies->get(), changed);
    }
  }
  pass_known_below(UINT64_MAX);
  return scan;
}

std::vector<Extent> DistrustLostPages(KnownPages& pages, const ChunkStore& store) {
  std::vector<Extent> lost;
  for (KnownPage& page : pages) {
    if (store.Has(page.ref.digest, {})) continue;
    page.quick_hash = {};
    lost.push_back({page.ref.number * kPageBytes, kPageBytes});
  }
  return lost;
}

Task<Digest> StorePages(PageScan& scan, ChunkWriter& writer) {
  for (size_t first = 0; first < scan.changed.size(); first += kPagesAtOnce) {
    const size_t count = std::min(kPagesAtOnce, scan.changed.size() - first);
    const std::vector<Digest> digests =
        co_await writer.Add(co_await Offload([=, copies = scan.copies] {
          const std::string bytes = ReadPages({copies}, first, count);
          std::vector<std::string> pages(count);
          for (size_t i = 0; i < count; ++i) pages[i] = bytes.substr(i * kPageBytes, kPageBytes);
          return pages;
        }));
    for (size_t i = 0; i < count; ++i) scan.pages[scan.changed[first + i]].ref.digest = digests[i];
  }
  std::vector<PageRef> refs(scan.pages.size());
  std::ranges::transform(scan.pages, refs.begin(), &KnownPage::ref);
  co_return co_await StorePageTree(std::move(refs), writer);
}

Task<KnownPages> LoadPages(ChunkStore& store, Digest root, PageFile target) {
  const auto pages = std::make_shared<KnownPages>();
  std::vector<Digest> digests;
  for (const PageRef& ref : co_await LoadPageTree(store, root)) {
    if (ref.number >= target.size / kPageBytes) Fail(Code::kDataLoss, "a page lies outside its VM");
    pages->push_back({ref});
    digests.push_back(ref.digest);
  }
  co_await store.Read(digests, [pages, target](size_t i, std::string_view page) {
    if (page.size() != kPageBytes) Fail(Code::kDataLoss, "a page has the wrong size");
    WriteAt(target.file->get(), target.base + (*pages)[i].ref.number * kPageBytes, page);
    (*pages)[i].quick_hash = QuickHash(page);
  });
  co_return std::move(*pages);
}

}  // namespace bulkhead
