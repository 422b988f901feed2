// What a machine may use: one value, from the spec to the cgroup. All of this is pure.
#pragma once

#include <cstdint>
#include <string>

#include "schemas/config.pb.h"

namespace bulkhead {

struct Resources {
  auto operator<=>(const Resources&) const = default;
  Resources& operator+=(const Resources& other);
  // Stops at zero.
  Resources& operator-=(const Resources& other);
  friend Resources operator+(Resources a, const Resources& b) { return a += b; }
  friend Resources operator-(Resources a, const Resources& b) { return a -= b; }

  bool FitsIn(const Resources& room) const { return *this - room == Resources(); }
  uint32_t TimesIn(const Resources& room) const;
  // With each zero replaced.
  Resources Or(const Resources& defaults) const;
  // "2 vCPUs, 512 MiB of memory and 2048 MiB of disk", without the zeros.
  std::string ToString() const;

  uint32_t vcpus = 0;
  uint32_t memory_mib = 0;
  uint32_t disk_mib = 0;
  uint32_t buffer_mib = 0;  // Of the worker's own memory, for a program's input.
};

// Specs, settings, records and statuses all name a size alike.
template <class Message>
Resources SizeOf(const Message& message) {
  return {message.vcpus(), message.memory_mib(), message.disk_mib()};
}

template <class Message>
void SetSize(Message& message, const Resources& size) {
  message.set_vcpus(size.vcpus);
  message.set_memory_mib(size.memory_mib);
  message.set_disk_mib(size.disk_mib);
}

constexpr Resources kSmallestMachine{1, 192, 16};
constexpr Resources kLargestMachine{32, 1 << 20, 1 << 20};
constexpr Resources kUnlimited{UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};

// Of a machine whose spec and template name none.
Resources DefaultSize(const Config::Worker& worker);
// Throws kInvalidArgument, naming the field and what it takes. A zero stands for a default.
void CheckSize(const Resources& size);

}  // namespace bulkhead
