#include "guest/boot/kernel.h"

#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>

#include <csignal>
#include <ctime>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/io/files.h"
#include "base/text/text.h"

namespace bulkhead::guest {

void ReseedKernel(std::string_view entropy) {
  std::string pool_info;  // A rand_pool_info: bits, bytes, and the bytes.
  AppendLittleEndian(pool_info, static_cast<uint32_t>(entropy.size() * 8));
  AppendLittleEndian(pool_info, static_cast<uint32_t>(entropy.size()));
  pool_info += entropy;
  const Fd random = OpenFile("/dev/urandom", O_WRONLY);
  Checked(ioctl(random.get(), RNDADDENTROPY, pool_info.data()), "add entropy");
  // Added entropy waits in a pool until the generator is told to take it.
  Checked(ioctl(random.get(), RNDRESEEDCRNG), "reseed the random generator");
}

void SetClock(int64_t unix_nanos) {
  const timespec now{.tv_sec = unix_nanos / 1'000'000'000, .tv_nsec = unix_nanos % 1'000'000'000};
  Checked(clock_settime(CLOCK_REALTIME, &now), "set the clock");
}

Task<> EndAllProcesses() {
  // Kernel threads count for kill(), but only a process has a program.
  const auto has_program = [](const std::filesystem::directory_entry& entry) {
    const auto pid = ParseNumber<pid_t>(entry.path().filename().native());
    return pid > 1 && Exists(entry.path() / "exe");
  };
  while (std::ranges::any_of(std::filesystem::directory_iterator("/proc"), has_program)) {
    kill(-1, SIGKILL);
    co_await Sleep(10ms);
  }
  sync();
}

}  // namespace bulkhead::guest
