#include "worker/backends/host_cpu.h"

#include <algorithm>

#include "base/io/files.h"
#include "base/text/text.h"

namespace bulkhead {

std::string HostCpu(std::string_view field) {
  static const std::string description = ReadFile("/proc/cpuinfo");
  for (const std::string_view line : Split(description, '\n')) {
    if (const auto [name, value] = Cut(line, ':'); Trim(name) == field)
      return std::string(Trim(value));
  }
  return "unknown";
}

bool HostCpuVirtualizes() {
  const std::string flags = HostCpu("flags");
  return std::ranges::any_of(Split(flags, ' '),
                             [](std::string_view flag) { return flag == "vmx" || flag == "svm"; });
}

}  // namespace bulkhead
