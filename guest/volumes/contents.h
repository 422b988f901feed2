// Reads the files of a volume, which programs may change or remove at any moment.
#pragma once

#include "base/link/message_stream.h"
#include "guest/volumes/scan.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// Tells a change that did not date its file. Holes count as zeros.
class ContentsDigest {
 public:
  // Of a file that is not there, it is that of an empty one.
  static ContentsDigest Of(const Path& path, uint64_t size);

  // From the start of a page on.
  void Add(uint64_t offset, std::string_view bytes);
  bool operator==(const ContentsDigest&) const = default;

 private:
  size_t sum_ = 0;
};

// Nothing if the link that was scanned is not at its path.
std::optional<std::string> ReadTarget(const VolumeFolders& folders, const Path& path,
                                      const ScannedPath& link);

// Sends `event`, and then the pages in which the file differs from its origin. If there is a
// `digest`, all that was read is added to it. False if the file that was scanned is not at its
// path.
Task<bool> SendContents(const VolumeFolders& folders, Event event, const ScannedPath& file,
                        MessageStream& host, ContentsDigest* digest);

}  // namespace bulkhead::guest
