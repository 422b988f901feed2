// Text files are UTF-8. No other encoding is guessed at.
#pragma once

#include "base/io/files.h"

namespace bulkhead {

// Without a byte order mark. They throw kInvalidArgument, naming the line, for what is not UTF-8.
std::string ReadTextFile(const Path& path, size_t limit);
std::string ReadText(int fd, std::string_view name, size_t limit);

// Without the byte order mark and the CRLF line ends that text keeps when it is pasted from a file.
std::string AsUnixText(std::string_view text);

}  // namespace bulkhead
