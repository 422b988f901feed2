// A file of the keys that wrap tenants' keys: one to a line, as 64 hexadecimal digits. Blank lines
// and those that begin with # are passed over. The last key wraps, and any of them unwraps.
#pragma once

#include <vector>

#include "base/cipher.h"
#include "base/io/files.h"

namespace bulkhead {

// None if there is no such file. kInvalidArgument if it is malformed or has none.
std::vector<SecretKey> ReadKeyFile(const Path& file);
// Leaves one that exists as it is.
void EnsureKeyFile(const Path& file);

}  // namespace bulkhead
