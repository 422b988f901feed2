// Bytes that are too many to hold, handed over a piece at a time.
#pragma once

#include <functional>
#include <string>

#include "base/async/task.h"

namespace bulkhead {

// Gives the next bytes, or none at the end.
using ByteSource = std::function<Task<std::string>()>;
using ByteSink = std::function<Task<>(std::string_view)>;

// Bytes that can be read more than once.
struct Pieces {
  uint64_t size = 0;
  std::function<ByteSource()> open;  // Each source begins at the start.
};

Pieces PiecesOf(std::string bytes);
Pieces Concatenated(Pieces first, Pieces second);

// Fewer bytes only at the source's end. It may be more, since no piece is cut.
Task<std::string> ReadAtLeast(const ByteSource& source, size_t size);

}  // namespace bulkhead
