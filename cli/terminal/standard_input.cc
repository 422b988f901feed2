#include "cli/terminal/standard_input.h"

#include <array>
#include <thread>

#include "base/bytes.h"
#include "base/io/fd_stream.h"

namespace bulkhead {

Fd StandardInputAsPipe() {
  Pipe pipe;
  std::thread([writer = std::move(pipe.writer)] {
    std::array<char, 64_KiB> buffer;
    for (ssize_t count; (count = read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;) {
      if (write(writer.get(), buffer.data(), count) != count) break;
    }
  }).detach();
  return std::move(pipe.reader);
}

}  // namespace bulkhead
