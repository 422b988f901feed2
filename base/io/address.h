// IP addresses as numbers, so that no spelling of one can slip past a check on another.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

struct sockaddr;

namespace bulkhead::egress {

// An IPv4 address and its IPv4-mapped IPv6 form are the same value.
class Address {
 public:
  using Bytes = std::array<uint8_t, 16>;

  explicit Address(const Bytes& bytes) : bytes_(bytes) {}
  // Only dotted decimal and plain IPv6: no octal, hexadecimal, short form, bracket or zone.
  static std::optional<Address> Parse(std::string_view text);
  static std::optional<Address> From(const sockaddr& address);

  bool operator==(const Address&) const = default;
  const Bytes& bytes() const { return bytes_; }
  bool is_v4() const;
  // The IPv4 address that a NAT64, 6to4 or IPv4-compatible address leads to; otherwise itself.
  Address Unwrapped() const;
  std::string ToString() const;

 private:
  Bytes bytes_;
};

class Cidr {
 public:
  // "10.0.0.0/8", "fd00::/8" or one address. Bits beyond the prefix must be zero.
  static std::optional<Cidr> Parse(std::string_view text);
  bool Contains(const Address& address) const;

 private:
  Cidr(Address first, size_t bits) : first_(first), bits_(bits) {}

  Address first_;
  size_t bits_;
};

// Whether it is routed on the internet, and is no cloud's metadata service.
bool IsPublic(const Address& address);
// Whether a cloud hands out the keys of this host or pod there.
bool IsMetadataService(const Address& address);
// Whether connecting to it reaches this host, whatever its interfaces are.
bool IsLoopback(const Address& address);

}  // namespace bulkhead::egress
