// Makes the upload for a build, on the user's side.
#pragma once

#include <string>
#include <vector>

#include "base/io/files.h"

namespace bulkhead::recipe {

// Writes what the sources mean in the folder, and the links that lead there, less what
// `ignore_file` names, if that exists. A source that names nothing is for the build to complain of.
void PackContext(const Path& folder, const Path& ignore_file,
                 const std::vector<std::string>& sources, const Fd& tar_file);

}  // namespace bulkhead::recipe
