// Offers versions of volumes as files, which VMMs take for drives.
//
// A file is served as it is read. The machines that have one version share its file, and so the
// host's cache of it. A host without FUSE has to copy the whole of it first.
#pragma once

#include "volumes/catalog.h"
#include "worker/backends/jail/file_server.h"
#include "worker/machines/drive_files.h"

namespace bulkhead {

class Drives {
 public:
  struct Drive {
    Path file;
    std::shared_ptr<const void> source;
    Semaphore opening{1};
  };

  // It keeps files below `folder`.
  explicit Drives(Path folder) : folder_(std::move(folder)) {}

  Task<std::shared_ptr<const Drive>> Open(const Tenant& tenant, VolumeCatalog::Version version);
  // All of a machine's, without a volume.
  DriveFiles Blank();

 private:
  // `head` is its first bytes, and `version`, which may be null, has the rest.
  void Offer(Drive& drive, std::string head, VolumeCatalog::Version version);
  bool CanServe();

  const Path folder_;
  std::optional<std::unique_ptr<FileServer>> server_;  // Null once it has failed to start.
  Drive blank_;
  std::map<std::string, std::weak_ptr<Drive>> open_;
  TaskSet lingering_;
};

}  // namespace bulkhead
