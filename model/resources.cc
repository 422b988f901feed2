#include "model/resources.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr std::array kResourceParts = {&Resources::vcpus, &Resources::memory_mib,
                                       &Resources::disk_mib, &Resources::buffer_mib};

}  // namespace

Resources& Resources::operator+=(const Resources& other) {
  for (const auto part : kResourceParts) this->*part += other.*part;
  return *this;
}

Resources& Resources::operator-=(const Resources& other) {
  for (const auto part : kResourceParts) this->*part -= std::min(this->*part, other.*part);
  return *this;
}

uint32_t Resources::TimesIn(const Resources& room) const {
  uint32_t times = UINT32_MAX;
  for (const auto part : kResourceParts) {
    if (this->*part > 0) times = std::min(times, room.*part / this->*part);
  }
  return times;
}

Resources Resources::Or(const Resources& defaults) const {
  Resources filled = *this;
  for (const auto part : kResourceParts) {
    if (filled.*part == 0) filled.*part = defaults.*part;
  }
  return filled;
}

std::string Resources::ToString() const {
  std::vector<std::string> parts;
  if (vcpus > 0) parts.push_back(Format("{} vCPU{}", vcpus, vcpus == 1 ? "" : "s"));
  if (memory_mib > 0) parts.push_back(Format("{} MiB of memory", memory_mib));
  if (disk_mib > 0) parts.push_back(Format("{} MiB of disk", disk_mib));
  if (parts.size() == 3) return Format("{}, {} and {}", parts[0], parts[1], parts[2]);
  return Join(parts, " and ");
}

Resources DefaultSize(const Config::Worker& worker) {
  return {1, worker.vm_memory_mib(), worker.vm_disk_mib()};
}

void CheckSize(const Resources& size) {
  const auto check = [&](std::string_view field, uint32_t Resources::* part) {
    if (size.*part == 0 ||
        (size.*part >= kSmallestMachine.*part && size.*part <= kLargestMachine.*part))
      return;
    Fail(Code::kInvalidArgument, R"("{}" must be from {} to {})", field, kSmallestMachine.*part,
         kLargestMachine.*part);
  };
  check("vcpus", &Resources::vcpus);
  check("memoryMib", &Resources::memory_mib);
  check("diskMib", &Resources::disk_mib);
  if (size.memory_mib % 2 != 0) Fail(Code::kInvalidArgument, R"("memoryMib" must be even)");
}

}  // namespace bulkhead
