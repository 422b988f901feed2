// Reads the files of a volume, which programs may change or remove at any moment.
#pragma once

#include "base/link/message_stream.h"
#include "guest/files/pages.h"
#include "guest/volumes/scan.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// Nothing if the link that was scanned is not at its path.
std::optional<std::string> ReadTarget(const VolumeFolders& folders, const Path& path,
                                      const ScannedPath& link);

// Sends `event`, and then the pages in which the file differs from its origin. If there is a
// `digest`, all that was read is added to it. False if the file that was scanned is not at its
// path.
Task<bool> SendContents(const VolumeFolders& folders, Event event, const ScannedPath& file,
                        MessageStream& host, ContentsDigest* digest);

}  // namespace bulkhead::guest
