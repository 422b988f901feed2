// Files in memory, to hand to a VMM.
#pragma once

#include <string_view>

#include "base/io/files.h"

namespace bulkhead {

Fd NewMemoryFile(std::string_view contents = {});

// A copy of the file that nobody can change, through any descriptor. QEMU opens a template's memory
// for writing even to map it privately, so an escaped VMM could otherwise poison every later clone.
Fd SealedCopy(const Path& file);
Fd SealedFile(std::string_view contents);
Fd SealedZeros(uint64_t size);

ino_t InodeOf(int fd);
}  // namespace bulkhead
