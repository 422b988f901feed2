#include "guest/platform/gvisor/oom_killer.h"

#include <sys/sysinfo.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/io/files.h"
#include "base/text/text.h"
#include "guest/processes/all_processes.h"
#include "guest/processes/proc_file.h"

namespace bulkhead::guest {

Task<> OomKiller::Run() {
  constexpr uint64_t kFastestGrowthPerMillisecond = 2_MiB;
  for (struct sysinfo memory{};;) {
    Checked(sysinfo(&memory), "measure the memory");
    if (memory.freeram == 0) {
      KillLargest();
      co_await Sleep(100ms);  // Its pages go back in the background.
    } else {
      co_await Sleep(
          std::clamp<Duration>(memory.freeram / kFastestGrowthPerMillisecond * 1ms, 10ms, 1s));
    }
  }
}

void OomKiller::KillLargest() {
  std::pair<uint64_t, pid_t> largest;
  for (const pid_t pid : AllProcesses()) {
    const std::string status = ReadIfThere(Format("/proc/{}/status", pid));
    largest = std::max(largest, {NumberAfter("VmRSS:", status), pid});
  }
  const auto [resident, pid] = largest;
  if (resident == 0) return;
  const std::string membership = ReadIfThere(Format("/proc/{}/cgroup", pid));
  for (const std::string_view line : Split(membership, '\n'))
    groups_.emplace(Cut(line, '/').second);
  kill(pid, SIGKILL);
}

}  // namespace bulkhead::guest
