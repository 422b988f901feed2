// What a host's settings mean for those who run hostile guests on it. Nothing here changes them.
//
// `root` is the folder that holds proc and sys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/io/files.h"

namespace bulkhead {

// Where it departs from Firecracker's "Production Host Setup Recommendations", each with what to
// do about it. They hold for any VMM.
std::vector<std::string> HostCautions(const Path& root = "/");

// The setting that keeps this program from making a user namespace, and the way out.
std::string WhyNoUserNamespace(const Path& root = "/");

// The file, or a folder above it, through which someone other than root could replace it.
std::optional<Path> ReplaceableThrough(const Path& file);

// Such as "6.1". Updates of a distribution's kernel stay within one.
std::string HostKernelSeries(const Path& root = "/");

}  // namespace bulkhead
