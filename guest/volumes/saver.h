// Sends the host what has changed in a volume since its last save, as of one instant.
#pragma once

#include "guest/volumes/contents.h"

namespace bulkhead::guest {

class VolumeSaver {
 public:
  // The upper folder is as yet empty.
  explicit VolumeSaver(VolumeFolders folders);

  Task<> Save(const SaveVolume& request, MessageStream& host);

 private:
  // Differs whenever the file does. Empty if there is none.
  struct State {
    bool operator==(const State&) const = default;

    std::string attributes;
    ContentsDigest digest;  // Only where times do not tell.
    bool missed = false;    // It was away when it was to be read, as when its folder was renamed.
  };
  struct Sent {
    State state;
    uint64_t stamp = 0;
  };
  struct Changed {
    ScannedPath file;
    State state;
  };
  using SentPaths = std::map<std::string, Sent>;
  using Changes = std::map<std::string, Changed>;

  Changes FindChanges(const SentPaths& sent) const;
  State StateOf(const std::string& path, const ScannedPath& file) const;
  Task<> Settle(const Changes& changes) const;
  Task<> Send(Changes& changes, MessageStream& host) const;

  const VolumeFolders folders_;
  SentPaths saved_;
  Semaphore turn_{1};
};

}  // namespace bulkhead::guest
