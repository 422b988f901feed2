// The volumes that the machine has mounted. Each is an image in a read-only drive, with an overlay
// on the machine's own disk if it may be written.
#pragma once

#include "guest/languages/parked.h"
#include "guest/volumes/saver.h"

namespace bulkhead::guest {

class Volumes {
 public:
  // Mounts a blank drive and unmounts it, so that an emulator knows the code.
  static void Rehearse(Parked& parked);
  // Once for each boot.
  void MountAll(const MountVolumes& request, Parked& parked);
  Task<> Save(const SaveVolume& request, MessageStream& host);

 private:
  void MountWritable(uint32_t drive, const Path& files, const Path& target);

  std::map<uint32_t, VolumeSaver> savers_;  // By drive.
};

}  // namespace bulkhead::guest
