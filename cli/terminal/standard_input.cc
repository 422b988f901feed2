#include "cli/terminal/standard_input.h"

#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <span>
#include <thread>

#include "base/bytes.h"
#include "base/io/fd_stream.h"

namespace bulkhead {
namespace {

// Another program may have left it non-blocking.
ssize_t ReadStandardInput(std::span<char> buffer) {
  for (pollfd input{.fd = STDIN_FILENO, .events = POLLIN};; poll(&input, 1, -1)) {
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) return count;
  }
}

}  // namespace

InputState StateOfStandardInput() {
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode)) return InputState::kNone;
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) return InputState::kComplete;
  pollfd pipe{.fd = STDIN_FILENO, .events = POLLIN | POLLRDHUP};
  if (poll(&pipe, 1, 0) <= 0) return InputState::kSilent;
  return pipe.revents & (POLLHUP | POLLRDHUP) ? InputState::kComplete : InputState::kFlowing;
}

Fd StandardInputAsPipe() {
  Pipe pipe;
  std::thread([writer = std::move(pipe.writer)] {
    std::array<char, 64_KiB> buffer;
    for (ssize_t count; (count = ReadStandardInput(buffer)) > 0;) {
      if (write(writer.get(), buffer.data(), count) != count) break;
    }
  }).detach();
  return std::move(pipe.reader);
}

}  // namespace bulkhead
