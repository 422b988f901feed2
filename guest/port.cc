#include "guest/port.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/io/fd_stream.h"
#include "base/io/files.h"
#include "base/text.h"

namespace bulkhead::guest {
namespace {

// Ports appear, and get their names, some time after their driver is loaded.
std::optional<Path> FindPort(std::string_view name) {
  for (const auto& port : std::filesystem::directory_iterator("/sys/class/virtio-ports")) {
    const Path label = port.path() / "name";
    if (Exists(label) && Trim(ReadFile(label)) == name) return "/dev" / port.path().filename();
  }
  return std::nullopt;
}

}  // namespace

Task<> ServePort(std::string name, Link& link) {
  std::optional<Path> device;
  while (!(device = FindPort(name))) co_await Sleep(5ms);
  FdStream port(OpenFile(*device, O_RDWR));
  // A port without a host reads as ended, and offers nothing to wait on.
  for (Duration pause = 2ms;; co_await Sleep(pause)) {
    const Stopwatch served;
    co_await link.Serve(port);
    pause = served.Elapsed() > 100ms ? 2ms : std::min<Duration>(pause * 2, 100ms);
  }
}

}  // namespace bulkhead::guest
