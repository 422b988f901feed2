#include "model/egress/host.h"

#include <algorithm>

#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead::egress {
namespace {

bool IsLabel(std::string_view label) {
  const auto fits = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
  };
  return !label.empty() && label.size() <= 63 && label[0] != '-' &&
         std::ranges::all_of(label, fits);
}

}  // namespace

std::optional<Host> Host::Parse(std::string_view text) {
  if (const auto address = Address::Parse(text)) return Host(address->ToString(), address);
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.empty() || text.size() > 253) return std::nullopt;
  std::string name = ToLower(text);
  const std::vector<std::string_view> labels = Split(name, '.');
  if (!std::ranges::all_of(labels, IsLabel)) return std::nullopt;
  const std::string_view last = labels.back();
  if (last.starts_with("0x") || last.find_first_not_of("0123456789") == last.npos) {
    return std::nullopt;
  }
  return Host(std::move(name), std::nullopt);
}

std::optional<Destination> Destination::Parse(std::string_view authority, uint16_t default_port) {
  std::optional<uint16_t> port = default_port;
  if (const size_t colon = authority.rfind(':');
      colon != authority.npos && !authority.ends_with(']')) {
    port = ParseNumber<uint16_t>(authority.substr(colon + 1));
    if (!port || *port == 0) return std::nullopt;
    authority = authority.substr(0, colon);
  }
  const bool bracketed = authority.starts_with('[') && authority.ends_with(']');
  if (bracketed) authority = authority.substr(1, authority.size() - 2);
  if (bracketed != (authority.find(':') != authority.npos)) return std::nullopt;
  std::optional<Host> host = Host::Parse(authority);
  if (!host) return std::nullopt;
  return Destination{std::move(*host), *port};
}

std::string Destination::ToString(uint16_t default_port) const {
  const bool v6 = host.address() && !host.address()->is_v4();
  const std::string name = v6 ? Format("[{}]", host.text()) : host.text();
  return port == default_port ? name : Format("{}:{}", name, port);
}

std::optional<HostPattern> HostPattern::Parse(std::string_view text) {
  HostPattern pattern;
  pattern.range_ = Cidr::Parse(text);
  if (pattern.range_) return pattern;
  const bool wildcard = text.starts_with("*.");
  const std::optional<Host> host = Host::Parse(text.substr(wildcard ? 2 : 0));
  if (!host || host->address()) return std::nullopt;
  pattern.name_ = (wildcard ? "." : "") + host->text();
  return pattern;
}

bool HostPattern::Matches(const Host& host) const {
  if (range_) return host.address() && range_->Contains(*host.address());
  if (name_.empty()) return true;
  return !host.address() && (is_one_name() ? host.text() == name_ : host.text().ends_with(name_));
}

}  // namespace bulkhead::egress
