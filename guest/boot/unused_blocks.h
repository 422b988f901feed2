// Tells the host which blocks of the VM's own disk are free. A deleted file stays readable in them
// until the host clears them, and the host never reads a guest's file system to find out.
#pragma once

#include "base/io/fd.h"
#include "base/link/message_stream.h"

namespace bulkhead::guest {

// `device` holds ext4, which is synced and has no writer.
Task<> SendUnusedBlocks(const Fd& device, MessageStream& host);

}  // namespace bulkhead::guest
