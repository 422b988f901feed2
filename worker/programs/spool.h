// Bytes that are kept in memory while they are few, and from then on in a file.
#pragma once

#include <string>

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

class Spool {
 public:
  static constexpr std::string_view kFilePrefix = "spool-";

  Spool() = default;
  Spool(const Spool&) = delete;
  ~Spool();

  // Where its file is to be, if it comes to need one. It can still be read once that is gone.
  void PlaceIn(Path folder) { folder_ = std::move(folder); }

  uint64_t size() const { return in_file_ + tail_.size(); }
  // One at a time. While the disk is full it waits, which holds up whoever produces the bytes.
  // They are kept even if it is cancelled.
  Task<> Append(std::string_view bytes);
  // Fewer bytes may come, but none only at the end.
  Task<std::string> Read(uint64_t offset, size_t most) const;

 private:
  Task<> Flush();

  Path folder_;
  Path path_;
  SharedFd file_;
  uint64_t in_file_ = 0;
  std::string tail_;  // What follows that.
};

}  // namespace bulkhead
