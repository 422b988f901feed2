// A destination is parsed once, into these types. The same value then decides the policy, the
// look-up, the connection, the certificate and the credential, so they cannot disagree.
#pragma once

#include "base/io/address.h"

namespace bulkhead::egress {

// An address, or a name of bounded ASCII labels in lower case with no dot at the end.
class Host {
 public:
  // A name that a resolver might take for a number, such as "0x7f.1", is neither.
  static std::optional<Host> Parse(std::string_view text);

  bool operator==(const Host&) const = default;
  const std::string& text() const { return text_; }
  const std::optional<Address>& address() const { return address_; }

 private:
  Host(std::string text, std::optional<Address> address)
      : text_(std::move(text)), address_(address) {}

  std::string text_;
  std::optional<Address> address_;
};

struct Destination {
  // "host", "host:port", "[ipv6]" or "[ipv6]:port".
  static std::optional<Destination> Parse(std::string_view authority, uint16_t default_port);
  // Without the port, if that is `default_port`.
  std::string ToString(uint16_t default_port = 0) const;
  bool operator==(const Destination&) const = default;

  Host host;
  uint16_t port;
};

// One name, every name under a suffix, or a range of addresses. Names never match addresses.
class HostPattern {
 public:
  // "api.example.com", "*.example.com", "203.0.113.7" or "203.0.113.0/24".
  static std::optional<HostPattern> Parse(std::string_view text);
  static HostPattern Anything() { return {}; }

  bool Matches(const Host& host) const;
  bool Covers(const Address& address) const { return range_ && range_->Contains(address); }
  bool is_range() const { return range_.has_value(); }
  bool is_one_name() const { return !name_.empty() && !name_.starts_with('.'); }

 private:
  std::string name_;  // A suffix if it begins with a dot.
  std::optional<Cidr> range_;
};

}  // namespace bulkhead::egress
