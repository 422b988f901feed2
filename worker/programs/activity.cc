#include "worker/programs/activity.h"

#include "base/bytes.h"
#include "base/text/text.h"
#include "worker/programs/file_transfer.h"

namespace bulkhead {
namespace {

constexpr int kMostProcessesSampled = 2048;

// The last word of its first line. Nothing if there is no such file.
Task<std::optional<uint64_t>> CounterIn(Machine& machine, const Path& file) {
  const auto agent = co_await machine.Open(GuestFileRequest(guest::FileRequest::READ, file));
  std::optional<guest::Event> event = co_await NextIfReadable(*agent);
  if (event) event = co_await NextIfReadable(*agent);  // The contents follow the file's details.
  if (!event) co_return std::nullopt;
  const std::string_view line = Cut(event->file().data(), '\n').first;
  co_return ParseNumber<uint64_t>(line.substr(line.rfind(' ') + 1));
}

// Of a control group of either version. 0 if it has gone.
Task<Duration> CpuTimeOf(Machine& machine, const Path& group) {
  std::optional<uint64_t> micros = co_await CounterIn(machine, group / "cpu.stat");
  if (!micros) micros = (co_await CounterIn(machine, group / "cpuacct.usage")).value_or(0) / 1000;
  constexpr uint64_t kMost = uint64_t{1} << 40;  // So that no sum overflows.
  co_return *micros % kMost * 1us;
}

// Of totals that come and go.
template <class Amount>
Amount Growth(const std::map<std::string, Amount>& before,
              const std::map<std::string, Amount>& after) {
  Amount sum{};
  for (const auto& [name, now] : after) {
    const Amount earlier = before.contains(name) ? before.at(name) : Amount{};
    if (now > earlier) sum += now - earlier;
  }
  return sum;
}

}  // namespace

Task<ActivitySample> SampleActivity(Machine& machine) {
  ActivitySample sample{.at = Now()};
  if (const auto* network = machine.egress())
    sample.network_bytes = network->report().bytes_sent() + network->report().bytes_received();

  const Path groups = "/sys/fs/cgroup";
  size_t allowance = 256_KiB;
  for (const FolderEntry& entry : co_await ListGuestFolder(machine, groups, allowance)) {
    if (entry.kind == FolderEntry::kFolder)
      sample.cpu[entry.name] = co_await CpuTimeOf(machine, groups / entry.name);
  }

  guest::Request request;
  request.set_list_processes(true);
  const auto agent = co_await machine.Open(request);
  for (int count = 0; count < kMostProcessesSampled; ++count) {
    const std::optional<guest::Event> event = co_await NextEvent(*agent);
    if (!event) break;
    const ProcessInfo& process = event->process();
    sample.output[process.id().substr(0, 64)] = process.stdout_bytes() + process.stderr_bytes();
  }
  co_return sample;
}

bool HasWorked(const ActivitySample& before, const ActivitySample& after) {
  return after.network_bytes > before.network_bytes || Growth(before.output, after.output) > 0 ||
         Growth(before.cpu, after.cpu) > (after.at - before.at) / 20;
}

}  // namespace bulkhead
