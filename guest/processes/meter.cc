#include "guest/processes/meter.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "base/async/combinators.h"
#include "base/io/files.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "guest/platform/platform.h"
#include "guest/processes/proc_file.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {
namespace {

constexpr Duration kSampleInterval = 5s;
constexpr size_t kSamplesKept = 1h / kSampleInterval;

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

  const auto [busy, all] = platform().ReadCpuTicks();

  // The first sample would tell of the template's boot.
  if (!samples_.empty() && all > all_ticks_ && busy >= busy_ticks_) {
    usage.set_cpu_percent(100 * static_cast<double>(busy - busy_ticks_) /
                          static_cast<double>(all - all_ticks_));
  }
  all_ticks_ = all;
  busy_ticks_ = busy;

  const std::string memory = ReadFile("/proc/meminfo");
  const auto bytes_of = [&](std::string_view label) {
    return 1024 * static_cast<double>(NumberAfter(label, memory));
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
