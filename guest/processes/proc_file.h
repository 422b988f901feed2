// Reads the kernel's text files, in /proc and /sys.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/io/files.h"

namespace bulkhead::guest {

// Empty if it is not, since a process may go at any moment.
std::string ReadIfThere(const Path& file);
// Those on the lines that begin with `label`.
std::vector<uint64_t> NumbersAfter(std::string_view label, std::string_view text);
// The first of those, or else 0.
uint64_t NumberAfter(std::string_view label, std::string_view text);
// In one system call. 0 if there is none.
uint64_t FirstNumberIn(const Fd& file);

}  // namespace bulkhead::guest
