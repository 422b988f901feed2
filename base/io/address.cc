#include "base/io/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/text/text.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kV4Offset = 12;

Address V4At(const void* four_bytes) {
  Address::Bytes bytes{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&bytes[kV4Offset], four_bytes, 4);
  return Address(bytes);
}

Address Masked(const Address& address, size_t bits) {
  Address::Bytes bytes = address.bytes();
  for (uint8_t& byte : bytes) {
    const size_t kept = std::min<size_t>(bits, 8);
    byte &= 0xff00 >> kept;
    bits -= kept;
  }
  return Address(bytes);
}

class Ranges {
 public:
  Ranges(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) ranges_.push_back(Cidr::Parse(text).value());
  }
  bool Contain(const Address& address) const {
    return std::ranges::any_of(ranges_, [&](const Cidr& range) { return range.Contains(address); });
  }

 private:
  std::vector<Cidr> ranges_;
};

}  // namespace

std::optional<Address> Address::Parse(std::string_view text) {
  if (text.find_first_not_of("0123456789abcdefABCDEF.:") != text.npos) return std::nullopt;
  const std::string terminated(text);
  Bytes bytes{};
  if (inet_pton(AF_INET, terminated.c_str(), bytes.data()) == 1) return V4At(bytes.data());
  if (inet_pton(AF_INET6, terminated.c_str(), bytes.data()) == 1) return Address(bytes);
  return std::nullopt;
}

std::optional<Address> Address::From(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    return V4At(&reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  }
  if (address.sa_family != AF_INET6) return std::nullopt;
  return Address(std::to_array(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr.s6_addr));
}

bool Address::is_v4() const { return *this == V4At(&bytes_[kV4Offset]); }

Address Address::Unwrapped() const {
  static const Ranges kInLastBytes = {"64:ff9b::/96", "::/96", "::ffff:0:0:0/96"};
  static const Ranges kSixToFour = {"2002::/16"};
  static const Ranges kNative = {"::/127"};
  if (is_v4() || kNative.Contain(*this)) return *this;
  if (kInLastBytes.Contain(*this)) return V4At(&bytes_[kV4Offset]);
  return kSixToFour.Contain(*this) ? V4At(&bytes_[2]) : *this;
}

std::string Address::ToString() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? inet_ntop(AF_INET, &bytes_[kV4Offset], text.data(), text.size())
                 : inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
}

std::optional<Cidr> Cidr::Parse(std::string_view text) {
  const auto [address, length] = Cut(text, '/');
  const std::optional<Address> first = Address::Parse(address);
  if (!first) return std::nullopt;
  if (address == text) return Cidr(*first, 128);
  const std::optional<uint8_t> written = ParseNumber<uint8_t>(length);
  if (!written) return std::nullopt;
  const size_t bits = *written + (address.find(':') == address.npos ? 8 * kV4Offset : 0);
  if (bits > 128 || Masked(*first, bits) != *first) return std::nullopt;
  return Cidr(*first, bits);
}

bool Cidr::Contains(const Address& address) const {
  return address.is_v4() == first_.is_v4() && Masked(address, bits_) == first_;
}

bool IsPublic(const Address& address) {
  static const Ranges kUnicast = {"0.0.0.0/0", "2000::/3"};
  // IANA's special-purpose registries, and the one metadata service with a public address.
  static const Ranges kSpecial = {
      "0.0.0.0/8",       "10.0.0.0/8",     "100.64.0.0/10", "127.0.0.0/8",  "168.63.129.16",
      "169.254.0.0/16",  "172.16.0.0/12",  "192.0.0.0/24",  "192.0.2.0/24", "192.88.99.0/24",
      "192.168.0.0/16",  "198.18.0.0/15",  "224.0.0.0/3",   "2001::/23",    "2001:db8::/32",
      "198.51.100.0/24", "203.0.113.0/24", "3fff::/20"};
  const Address real = address.Unwrapped();
  return kUnicast.Contain(real) && !kSpecial.Contain(real);
}

bool IsMetadataService(const Address& address) {
  static const Ranges kServices = {
      "169.254.169.254", "fd00:ec2::254",  // An instance's, at AWS and most others.
      "169.254.170.23",  "fd00:ec2::23",   // EKS Pod Identity.
      "169.254.170.2",                     // An ECS task's.
      "fd20:ce::254",                      // Google's, over IPv6.
      "100.100.100.200",                   // Alibaba's.
      "168.63.129.16"};                    // Azure's host agent.
  return kServices.Contain(address.Unwrapped());
}

bool IsLoopback(const Address& address) {
  static const Ranges kLoopback = {"0.0.0.0/8", "127.0.0.0/8", "::/127"};
  return kLoopback.Contain(address.Unwrapped());
}

}  // namespace bulkhead::egress
