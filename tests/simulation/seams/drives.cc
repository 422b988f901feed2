// In place of worker/volumes/drives.cc. A fake guest reads no drive.
#include "worker/volumes/drives.h"

namespace bulkhead {

Task<std::shared_ptr<const Drives::Drive>> Drives::Open(const Tenant&,
                                                        VolumeCatalog::Version version) {
  co_return std::make_shared<const Drive>(folder_, std::move(version));
}

DriveFiles Drives::Blank() { return {kVolumeDrives, folder_}; }

}  // namespace bulkhead
