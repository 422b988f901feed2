#include "guest/egress/missed.h"

#include "base/error.h"
#include "base/io/files.h"
#include "guest/processes/proc_file.h"

namespace bulkhead::guest {

bool NetworkWasMissed() {
  static uint64_t seen = 0;
  const Path statistics = "/proc/net/snmp";
  const std::string text = Exists(statistics) ? ReadFile(statistics) : "";
  const auto counter = [&](std::string_view protocol, size_t column) {
    const std::vector<uint64_t> numbers = NumbersAfter(protocol, text);
    return column < numbers.size() ? numbers[column] : 0;
  };
  const uint64_t misses = counter("Udp: ", 1) + counter("Ip: ", 11);  // NoPorts, OutNoRoutes
  return std::exchange(seen, misses) != misses;
}

}  // namespace bulkhead::guest
