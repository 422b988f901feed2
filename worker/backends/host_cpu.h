// The host's processor, on which snapshots depend.
#pragma once

#include <string>
#include <string_view>

namespace bulkhead {

// A field of /proc/cpuinfo.
std::string HostCpu(std::string_view field);
// Whether the processor offers VT-x or AMD-V. There are kinds of KVM that do without.
bool HostCpuVirtualizes();

}  // namespace bulkhead
