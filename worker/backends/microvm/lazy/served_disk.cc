#include "worker/backends/microvm/lazy/served_disk.h"

#include <algorithm>

#include "base/defer.h"

namespace bulkhead {

ServedDisk::ServedDisk(PageFile file, std::optional<PageFetcher::Source> beneath,
                       std::shared_ptr<ChangeLog> changes)
    : file_(std::move(file)),
      size_(file_.size),
      beneath_(std::move(beneath)),
      changes_(std::move(changes)) {}

void ServedDisk::Read(Extent extent, Pending request) {
  if (IsInFile(extent)) return request->AnswerRead(file_.Read(extent));
  const Extent whole = WholePagesOf(extent);
  std::unique_lock lock(mutex_);
  const std::vector<Extent> written = in_file_.Within(whole);
  lock.unlock();
  std::vector<std::string> own(written.size());
  std::ranges::transform(written, own.begin(),
                         [&](const Extent& part) { return file_.Read(part); });
  beneath_->Fetch(
      whole.offset, std::string(whole.length, '\0'), [=, own = std::move(own)](std::string bytes) {
        for (size_t i = 0; i < own.size(); ++i)
          bytes.replace(written[i].offset - whole.offset, own[i].size(), own[i]);
        request->AnswerRead(
            std::string_view(bytes).substr(extent.offset - whole.offset, extent.length));
      });
}

void ServedDisk::Write(uint64_t offset, std::string_view bytes, Pending request) {
  const Extent whole = WholePagesOf({offset, bytes.size()});
  if (whole.length == bytes.size() || IsInFile(whole)) {
    WriteToFile(offset, bytes);
    return request->AnswerWrite(bytes.size());
  }
  // A part of a page, which a file system seldom writes, needs the rest of it.
  beneath_->Fetch(
      whole.offset, std::string(whole.length, '\0'),
      [=, self = shared_from_this(), bytes = std::string(bytes)](const std::string& pages) {
        try {
          self->FillIn(whole.offset, pages);
          self->WriteToFile(offset, bytes);
          request->AnswerWrite(bytes.size());
        } catch (const Error& error) {
          request->Refuse(error);
        }
      });
}

std::vector<Extent> ServedDisk::Written() const {
  if (!beneath_) return DataExtents(file_.file->get());
  const std::scoped_lock lock(mutex_);
  return in_file_.extents();
}

bool ServedDisk::IsInFile(Extent extent) const {
  const std::scoped_lock lock(mutex_);
  return !beneath_ || in_file_.Contains(extent);
}

// Only those that the file still lacks.
void ServedDisk::FillIn(uint64_t offset, std::string_view pages) {
  const std::scoped_lock lock(mutex_);
  for (; !pages.empty(); pages.remove_prefix(kPageBytes), offset += kPageBytes) {
    if (in_file_.Contains({offset, kPageBytes})) continue;
    WriteAt(file_.file->get(), offset, pages.substr(0, kPageBytes));
    in_file_.Add({offset, kPageBytes});
  }
}

void ServedDisk::WriteToFile(uint64_t offset, std::string_view bytes) {
  const Extent whole = WholePagesOf({offset, bytes.size()});
  const std::scoped_lock lock(mutex_);
  // A write that fails may have changed some pages. Only those that count are to be stored.
  const Defer note([&] { changes_->Add(beneath_ ? in_file_.Within(whole) : std::vector{whole}); });
  WriteAt(file_.file->get(), offset, bytes);
  if (beneath_) in_file_.Add(whole);
}

}  // namespace bulkhead
