// The guest's DNS. Every name gets a made-up address at once, and no query ever leaves the VM; the
// gateway hears the name when a connection is made to that address.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace bulkhead::guest {

// Addresses are in host byte order.
class NameBook {
 public:
  // The reply to a DNS query; nothing if it is not one. Only A records exist.
  std::optional<std::string> Answer(std::string_view query);
  // The name that was given this address, or else the address itself.
  std::string HostAt(uint32_t address) const;

 private:
  uint32_t AddressOf(const std::string& name);

  std::vector<std::string> names_;  // By address. When they run out, the oldest is used again.
  std::unordered_map<std::string, uint32_t> indexes_;
  uint32_t next_ = 0;
};

}  // namespace bulkhead::guest
