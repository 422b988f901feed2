#include "volumes/page_edits.h"

#include "base/bytes.h"

namespace bulkhead {
namespace {

constexpr uint32_t kPagesInMemory = 16384;

}  // namespace

Task<std::vector<PageRef>> PageRun::Find(ChunkReader& reader, uint32_t from, uint32_t count) const {
  if (from >= pages()) co_return {};
  std::vector<PageRef> found = co_await FindPages(
      reader, root, {(first + from) * kPageBytes, std::min(count, pages() - from) * kPageBytes});
  for (PageRef& page : found) page.number -= first;
  co_return found;
}

Task<bool> HaveSameBytes(ChunkReader& reader, PageRun one, PageRun other) {
  if (one.size != other.size) co_return false;
  const auto same = [](const PageRef& a, const PageRef& b) {
    return a.number == b.number && a.chunk.digest == b.chunk.digest;
  };
  for (uint32_t from = 0; from < one.pages(); from += kPagesInMemory) {
    const std::vector<PageRef> pages = co_await one.Find(reader, from, kPagesInMemory);
    if (!std::ranges::equal(pages, co_await other.Find(reader, from, kPagesInMemory), same))
      co_return false;
  }
  co_return true;
}

Task<> PageEdits::Copy(PageRun source, uint32_t to) {
  for (uint32_t from = 0; from < source.pages(); from += kPagesInMemory) {
    const uint32_t end = std::min(from + kPagesInMemory, source.pages());
    pending_.erase(pending_.lower_bound(to + from), pending_.lower_bound(to + end));
    const PageRun target{root_, to, source.size};
    const std::vector<PageRef> present = co_await target.Find(writer_.reader(), from, end - from);
    for (const PageRef& page : co_await source.Find(writer_.reader(), from, end - from))
      pending_[to + page.number] = page.chunk;
    for (const PageRef& page : present) {
      if (pending_[to + page.number] == page.chunk) pending_.erase(to + page.number);
    }
    co_await ApplyIfMany();
  }
}

Task<> PageEdits::Write(uint32_t first, std::string bytes) {
  std::vector<std::string> pages;
  std::vector<uint32_t> numbers;
  for (size_t at = 0; at < bytes.size(); at += kPageBytes, ++first) {
    std::string page = bytes.substr(at, kPageBytes);
    pending_[first] = {};
    if (IsZeros(page)) continue;
    pages.emplace_back(std::move(page)).resize(kPageBytes);
    numbers.push_back(first);
  }
  const std::vector<ChunkRef> chunks = co_await writer_.Add(std::move(pages));
  for (size_t i = 0; i < chunks.size(); ++i) pending_[numbers[i]] = chunks[i];
  co_await ApplyIfMany();
}

Task<ChunkRef> PageEdits::Finish() {
  std::vector<PageRef> changes;
  for (const auto& [number, chunk] : std::exchange(pending_, {}))
    changes.push_back({number, chunk});
  co_return root_ = co_await UpdatePageTree(writer_, root_, std::move(changes));
}

Task<> PageEdits::ApplyIfMany() {
  if (pending_.size() < kPagesInMemory) co_return;
  co_await Finish();
  co_await writer_.Flush();  // Its nodes are read again.
}

}  // namespace bulkhead
