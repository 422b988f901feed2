// A file's metadata: those of its extended attributes that E2B's programs know by that name.
#pragma once

#include <google/protobuf/map.h>

#include "base/io/files.h"

namespace bulkhead::guest {

using Metadata = google::protobuf::Map<std::string, std::string>;

Metadata ReadMetadata(const Path& path);
// Throws kInvalidArgument if it does not fit.
void ReplaceMetadata(const Path& path, const Metadata& metadata);

}  // namespace bulkhead::guest
