#include "volumes/stager.h"

#include "volumes/image.h"

namespace bulkhead {
namespace {

constexpr size_t kBatch = 512_KiB;

void RequireFileFits(uint64_t size) {
  if (size > kLargestVolumeFile) Fail(Code::kTooLarge, "a file in a volume is at most 512 GiB");
}

}  // namespace

Task<> Stager::Begin(PageRun origin, PageRun earlier) {
  first_.reset();
  earlier_ = earlier;
  offset_ = 0;
  if (origin.size == 0) co_return;
  Place(origin.pages() >= Subtree::kFanOut);
  co_await Inherit(origin, /*with_pages=*/false);
  co_await edits_.Copy(origin, *first_);
}

Task<> Stager::Write(uint64_t offset, std::string_view bytes) {
  if (offset < offset_ + buffer_.size())
    Fail(Code::kInvalidArgument, "the parts of a file are out of order");
  RequireFileFits(offset);
  if (offset / kPageBytes * kPageBytes > offset_ + buffer_.size()) {
    co_await Flush(buffer_.size());
    offset_ = offset / kPageBytes * kPageBytes;
  }
  buffer_.resize(offset - offset_);
  for (size_t at = 0; at < bytes.size(); at += kBatch) {
    buffer_ += bytes.substr(at, kBatch);
    if (buffer_.size() >= kBatch) co_await Flush(kBatch);
  }
}

Task<PageRun> Stager::End(uint64_t size) {
  RequireFileFits(size);
  if (offset_ + buffer_.size() > size)
    Fail(Code::kInvalidArgument, "a file has parts beyond its end");
  co_await Flush(buffer_.size());
  Place(/*large=*/false);
  const PageRun contents{.first = *first_, .size = size};
  free_ = *first_ + contents.pages();
  co_return contents;
}

Task<PageRun> Stager::Add(std::string_view contents) {
  co_await Begin({}, {});
  co_await Write(0, contents);
  co_return co_await End(contents.size());
}

Task<> Stager::Flush(size_t bytes) {
  if (bytes == 0) co_return;
  Place(offset_ + bytes >= Subtree::kFanOut * kPageBytes);
  const auto page = static_cast<uint32_t>(offset_ / kPageBytes);
  if (offset_ < earlier_.size)
    co_await Inherit({earlier_.root, earlier_.first + page, bytes}, /*with_pages=*/true);
  co_await edits_.Write(*first_ + page, buffer_.substr(0, bytes));
  buffer_.erase(0, bytes);
  offset_ += bytes;
}

// So that the nodes above its pages are not stored again either.
Task<> Stager::Inherit(PageRun run, bool with_pages) {
  co_await WalkPageTree(writer_.reader(), run.root, [&](const Subtree& subtree) {
    if (subtree.first >= run.first + run.pages() || run.first >= subtree.first + subtree.count)
      return false;
    if (!damaged_.contains(subtree.chunk.pack)) writer_.Inherit(subtree.chunk);
    return !(with_pages ? subtree.is_page() : subtree.is_lowest_node());
  });
}

// A large file lies as it will in the volume, whose tree can then have the same nodes.
void Stager::Place(bool large) {
  if (first_) return;
  if (free_ > kVolumeDriveBytes / kPageBytes) Fail(Code::kTooLarge, "a volume holds at most 1 TiB");
  const uint32_t step = large ? Subtree::kFanOut : 1;
  first_ = (free_ + step - 1) / step * step;
}

}  // namespace bulkhead
