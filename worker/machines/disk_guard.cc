#include "worker/machines/disk_guard.h"

#include "base/bytes.h"
#include "base/io/disk.h"
#include "worker/programs/spool.h"

namespace bulkhead {
namespace {

// Of its disk, and of its programs' output. The rest in its folder is shared, or small.
uint32_t WrittenMib(const Path& folder, const Path& disk) {
  uint64_t bytes = 0;
  std::error_code gone;
  for (const Path& file : std::filesystem::directory_iterator(folder, gone)) {
    if (file == disk || file.filename().native().starts_with(Spool::kFilePrefix))
      bytes += BytesOnDiskIfThere(file);
  }
  return bytes / 1_MiB;
}

}  // namespace

// One that has no user yet runs a template's start command. It alone may take what all users may.
bool MayWriteOn(const Path& folder, const Path& disk, const Admission::Reserved& reservation) {
  const uint32_t written_mib = WrittenMib(folder, disk);
  if (reservation) return reservation->NoteDiskUse(written_mib);
  return written_mib < 64 || written_mib < 3 * (DiskSpaceAt(folder).free / 1_MiB);
}

}  // namespace bulkhead
