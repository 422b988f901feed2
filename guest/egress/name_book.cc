#include "guest/egress/name_book.h"

#include <resolv.h>

#include <array>
#include <cstring>

#include "base/bytes.h"
#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

using namespace std::string_view_literals;

// In 198.18.0.0/15, which is set aside for tests of networks.
constexpr uint32_t kFirstMadeUpAddress = 0xC6120001;
constexpr uint32_t kMadeUpAddresses = 65000;

constexpr std::string_view kInternetAddress = "\0\1\0\1"sv;  // The type A, and the class IN.
// For the name in the question, good for a minute, and four bytes long.
constexpr std::string_view kAddressRecord = "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4"sv;

}  // namespace

std::optional<std::string> NameBook::Answer(std::string_view query) {
  HEADER header{};
  if (query.size() <= sizeof header) return std::nullopt;
  std::memcpy(&header, query.data(), sizeof header);
  const auto* const start = reinterpret_cast<const unsigned char*>(query.data());
  std::array<char, NS_MAXDNAME> name{};
  const int size =
      dn_expand(start, start + query.size(), start + sizeof header, name.data(), name.size());
  const size_t end = sizeof header + size + NS_QFIXEDSZ;
  if (header.qr || ntohs(header.qdcount) != 1 || size < 0 || end > query.size())
    return std::nullopt;

  const bool answered = query.substr(0, end).ends_with(kInternetAddress);
  header.qr = header.aa = header.ra = 1;
  header.ad = 0;
  header.ancount = htons(answered ? 1 : 0);
  header.nscount = header.arcount = 0;
  std::string reply(query.substr(0, end));
  std::memcpy(reply.data(), &header, sizeof header);
  if (answered) {
    reply += kAddressRecord;
    AppendLittleEndian(reply, htonl(AddressOf(ToLower(name.data()))));
  }
  return reply;
}

std::string NameBook::HostAt(uint32_t address) const {
  if (const uint32_t index = address - kFirstMadeUpAddress; index < names_.size())
    return names_[index];
  return Format("{}.{}.{}.{}", address >> 24, address >> 16 & 255, address >> 8 & 255,
                address & 255);
}

uint32_t NameBook::AddressOf(const std::string& name) {
  if (name == "localhost" || name.ends_with(".localhost")) return INADDR_LOOPBACK;
  if (!indexes_.contains(name)) {
    const uint32_t index = next_++ % kMadeUpAddresses;
    if (index < names_.size()) {
      indexes_.erase(std::exchange(names_[index], name));
    } else {
      names_.push_back(name);
    }
    indexes_[name] = index;
  }
  return kFirstMadeUpAddress + indexes_[name];
}

}  // namespace bulkhead::guest
