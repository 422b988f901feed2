#include "guest/processes/meter.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <numeric>

#include "base/async/combinators.h"
#include "base/io/files.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {
namespace {

constexpr Duration kSampleInterval = 5s;
constexpr size_t kSamplesKept = 1h / kSampleInterval;

// Those on the line of a /proc file that begins with `label`.
std::vector<uint64_t> NumbersAfter(std::string_view label, std::string_view text) {
  std::vector<uint64_t> numbers;
  for (const std::string_view line : Split(text, '\n')) {
    if (!line.starts_with(label)) continue;
    for (const std::string_view word : Split(line, ' ')) {
      if (const auto number = ParseNumber<uint64_t>(word)) numbers.push_back(*number);
    }
  }
  return numbers;
}

}  // namespace

Task<> Meter::Report(MessageStream& host) {
  if (sampling_.empty()) {
    Sample();
    sampling_.Spawn([this]() -> Task<> {
      for (;;) {
        co_await Sleep(kSampleInterval);
        Sample();
      }
    });
  }
  Event event;
  event.mutable_usage()->mutable_samples()->Add(samples_.begin(), samples_.end());
  co_await host.Send(event);
}

void Meter::Sample() {
  Usage usage;
  *usage.mutable_at() = ToTimestamp(WallNow());
  usage.set_cpus(sysconf(_SC_NPROCESSORS_ONLN));

  std::vector<uint64_t> ticks = NumbersAfter("cpu ", ReadFile("/proc/stat"));
  ticks.resize(8);  // The later ones are counted in these already.
  const uint64_t all = std::reduce(ticks.begin(), ticks.end());
  const uint64_t busy = all - ticks[3] - ticks[4];  // Less idling, and waiting for the disk.
  // The first sample would tell of the template's boot.
  if (!samples_.empty() && all > all_ticks_ && busy >= busy_ticks_) {
    usage.set_cpu_percent(100 * static_cast<double>(busy - busy_ticks_) /
                          static_cast<double>(all - all_ticks_));
  }
  all_ticks_ = all;
  busy_ticks_ = busy;

  const std::string memory = ReadFile("/proc/meminfo");
  const auto bytes_of = [&](std::string_view label) {
    return 1024 * static_cast<double>(NumbersAfter(label, memory).at(0));
  };
  usage.set_memory_total(bytes_of("MemTotal:"));
  usage.set_memory_used(usage.memory_total() - bytes_of("MemAvailable:"));
  usage.set_memory_cached(bytes_of("Cached:"));

  struct statvfs disk{};
  Checked(statvfs("/", &disk), "measure the disk");
  usage.set_disk_total(static_cast<double>(disk.f_blocks * disk.f_frsize));
  usage.set_disk_used(static_cast<double>((disk.f_blocks - disk.f_bfree) * disk.f_frsize));

  samples_.push_back(std::move(usage));
  if (samples_.size() > kSamplesKept) samples_.pop_front();
}

}  // namespace bulkhead::guest
