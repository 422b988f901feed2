#include "snapshots/pages.h"

#include <fcntl.h>

#include <algorithm>

#include "base/async/lanes.h"
#include "base/bytes.h"
#include "store/reserve.h"

namespace bulkhead {
namespace {

constexpr size_t kPagesAtOnce = 256;

// `take` gets each page's offset, as ChunkReader::Sink does its position.
Task<> ReadPages(ChunkReader& reader, std::vector<PageRef> pages, ChunkReader::Sink take) {
  std::vector<ChunkRef> chunks(pages.size());
  std::ranges::transform(pages, chunks.begin(), &PageRef::chunk);
  const auto shared = std::make_shared<const std::vector<PageRef>>(std::move(pages));
  return reader.Read(std::move(chunks),
                     [shared, take = std::move(take)](size_t i, std::string_view page) {
                       if (page.size() != kPageBytes)
                         Fail(Code::kDataLoss, "a page has the wrong size");
                       take((*shared)[i].number * kPageBytes, page);
                     });
}

}  // namespace

std::string PageFile::Read(Extent extent) const {
  std::string bytes = ReadAt(file->get(), base + extent.offset, extent.length);
  if (bytes.size() != extent.length) Fail(Code::kInternal, "the VM went away as it was read");
  return bytes;
}

PageCopies CopyPages(const PageFile& source, const std::vector<Extent>& extents,
                     const Path& scratch) {
  PageCopies copies{.file = Share(OpenFile(scratch, O_TMPFILE | O_RDWR))};
  std::string unwritten;
  const auto write = [&] {
    RequireDiskSpace(scratch, unwritten.size());
    WriteAll(copies.file->get(), unwritten);
    unwritten.clear();
  };
  uint64_t number = 0;
  for (const auto& [offset, length] : extents) {
    number = std::max(number, offset / kPageBytes);
    const uint64_t end = (std::min(offset + length, source.size) + kPageBytes - 1) / kPageBytes;
    while (number < end) {
      const uint64_t count = std::min(kPagesAtOnce, end - number);
      unwritten += source.Read({number * kPageBytes, count * kPageBytes});
      std::generate_n(std::back_inserter(copies.numbers), count, [&] { return number++; });
      if (unwritten.size() >= kPagesAtOnce * kPageBytes) write();
    }
  }
  write();
  return copies;
}

Task<ChunkRef> StorePages(ChunkWriter& writer, ChunkRef root, PageCopies changed, Absent absent) {
  std::vector<PageRef> pages(changed.numbers.size());
  for (size_t i = 0; i < pages.size(); ++i) pages[i].number = changed.numbers[i];
  // A page that was written may hold what it held before.
  for (const PageRef& old : co_await WalkPageTree(
           writer.reader(), root, [&](const Subtree& each) { return SpansAny(each, pages); }))
    writer.Inherit(old.chunk);

  for (size_t first = 0; first < pages.size(); first += kPagesAtOnce) {
    const size_t count = std::min(kPagesAtOnce, pages.size() - first);
    auto [contents, positions] =
        co_await Offload(Lane::kComputing, [=, copies = PageFile{changed.file}] {
          const std::string bytes = copies.Read({first * kPageBytes, count * kPageBytes});
          std::pair<std::vector<std::string>, std::vector<size_t>> needed;
          for (size_t i = 0; i < count; ++i) {
            std::string page = bytes.substr(i * kPageBytes, kPageBytes);
            if (absent == Absent::kZeros && IsZeros(page)) continue;
            needed.first.push_back(std::move(page));
            needed.second.push_back(first + i);
          }
          return needed;
        });
    const std::vector<ChunkRef> chunks = co_await writer.Add(std::move(contents));
    for (size_t i = 0; i < chunks.size(); ++i) pages[positions[i]].chunk = chunks[i];
  }
  co_return co_await UpdatePageTree(writer, root, std::move(pages));
}

Task<> InheritPages(ChunkWriter& writer, ChunkRef root) {
  co_await WalkPageTree(writer.reader(), root, [&](const Subtree& subtree) {
    writer.Inherit(subtree.chunk);
    return !subtree.is_page();
  });
}

Task<> LoadPages(ChunkReader& reader, ChunkRef root, PageFile target) {
  co_await ReadPages(reader, co_await FindPages(reader, root),
                     [target](uint64_t offset, std::string_view page) {
                       if (offset >= target.size)
                         Fail(Code::kInternal, "a page lies outside its VM");
                       WriteAt(target.file->get(), target.base + offset, page);
                     });
}

Task<std::string> LoadPagesOver(ChunkReader& reader, ChunkRef root, uint64_t offset,
                                std::string bytes) {
  const auto shared = std::make_shared<std::string>(std::move(bytes));
  co_await ReadPages(reader, co_await FindPages(reader, root, {offset, shared->size()}),
                     [shared, offset](uint64_t at, std::string_view page) {
                       page.copy(shared->data() + (at - offset), kPageBytes);
                     });
  co_return std::move(*shared);
}

Task<> VerifyPages(ChunkReader& reader, ChunkRef root) {
  co_await ReadPages(reader, co_await FindPages(reader, root), [](uint64_t, std::string_view) {});
}

}  // namespace bulkhead
