// Sends the host what has changed in a volume since its last save, as of one instant.
#pragma once

#include "base/link/message_stream.h"
#include "guest/volumes/scan.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

class VolumeSaver {
 public:
  // The upper folder is as yet empty.
  explicit VolumeSaver(VolumeFolders folders);

  Task<> Save(const SaveVolume& request, MessageStream& host);

 private:
  struct Sent {
    std::string state;  // Differs whenever the file does. Empty if there is none.
    uint64_t stamp = 0;
  };
  struct Changed {
    ScannedPath file;
    std::string state;
  };
  using SentPaths = std::map<std::string, Sent>;
  using Changes = std::map<std::string, Changed>;

  Changes FindChanges(const SentPaths& sent) const;
  std::string StateOf(const std::string& path, const ScannedPath& file) const;
  Task<> Send(const Changes& changes, MessageStream& host) const;
  Task<> SendFile(Event event, const ScannedPath& file, MessageStream& host) const;

  const VolumeFolders folders_;
  SentPaths saved_;
  Semaphore turn_{1};
};

}  // namespace bulkhead::guest
