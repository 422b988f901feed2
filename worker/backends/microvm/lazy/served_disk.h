// A VM's disk, of which we see every write. What was written is in a sparse file, and the rest is
// fetched from a snapshot, if there is one.
#pragma once

#include <atomic>
#include <mutex>

#include "snapshots/changes.h"
#include "snapshots/page_fetcher.h"
#include "worker/backends/jail/file_server.h"

namespace bulkhead {

class ServedDisk final : public ServedFile, public std::enable_shared_from_this<ServedDisk> {
 public:
  // Without `beneath`, the file has all of it.
  ServedDisk(PageFile file, std::optional<PageFetcher::Source> beneath,
             std::shared_ptr<ChangeLog> changes);

  uint64_t size() const override { return size_; }
  bool writable() const override { return true; }
  void Read(Extent extent, Pending request) override;
  void Write(uint64_t offset, std::string_view bytes, Pending request) override;

  // After the file has.
  void Grow(uint64_t size) { size_ = size; }
  // The pages in which it may differ from what is beneath. It blocks.
  std::vector<Extent> Written() const;

 private:
  bool IsInFile(Extent extent) const;
  void FillIn(uint64_t offset, std::string_view pages);
  void WriteToFile(uint64_t offset, std::string_view bytes);

  const PageFile file_;
  std::atomic<uint64_t> size_;
  const std::optional<PageFetcher::Source> beneath_;
  const std::shared_ptr<ChangeLog> changes_;
  mutable std::mutex mutex_;
  ExtentSet in_file_;  // Whole pages.
};

}  // namespace bulkhead
