// Copies a local file or folder into a volume. Small files go many at a time, as archives.
#pragma once

#include "cli/commands/remote_files.h"

namespace bulkhead {

// With their modes, times and links. They become the usual user's, since the local owner means
// nothing in a guest.
Task<> UploadToVolume(RemoteFiles& volume, Path local, Path remote);

}  // namespace bulkhead
