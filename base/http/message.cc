#include "base/http/message.h"

#include <boost/beast/http/status.hpp>
#include <cctype>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

std::string SerializeHead(std::string head, const Headers& headers) {
  const auto require_one_line = [](std::string_view text) {
    if (std::ranges::any_of(text, [](char c) { return c == '\r' || c == '\n' || c == '\0'; }))
      Fail(Code::kInvalidArgument, "an HTTP header cannot hold a line break or NUL");
  };
  require_one_line(head);
  head.reserve(512);
  for (const auto& [name, value] : headers.fields) {
    require_one_line(name);
    require_one_line(value);
    head.append("\r\n").append(name).append(": ").append(value);
  }
  head += "\r\n\r\n";
  return head;
}

}  // namespace

std::optional<std::string_view> Headers::Get(std::string_view name) const {
  for (const auto& [field, value] : fields) {
    if (EqualsIgnoringCase(field, name)) return value;
  }
  return std::nullopt;
}

void Headers::Remove(std::string_view name) {
  std::erase_if(fields, [&](const auto& field) { return EqualsIgnoringCase(field.first, name); });
}

std::string Serialize(const RequestHead& head) {
  return SerializeHead(Format("{} {} HTTP/1.1", head.method, head.target), head.headers);
}

std::string Serialize(const ResponseHead& head) {
  namespace http = boost::beast::http;
  const std::string_view reason = http::obsolete_reason(http::int_to_status(head.status));
  return SerializeHead(Format("HTTP/1.1 {} {}", head.status, reason), head.headers);
}

std::string HttpChunk(std::string_view data) { return Format("{:x}\r\n{}\r\n", data.size(), data); }

std::string PercentEncode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) || c == '-' || c == '_' || c == '.' || c == '~';
    encoded += plain ? std::string(1, c) : Format("%{:02X}", byte);
  }
  return encoded;
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
        Fail(Code::kInvalidArgument, "malformed percent-encoding in a URL");
      }
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::map<std::string, std::string> ParseQuery(std::string_view query) {
  std::map<std::string, std::string> parameters;
  const std::string spaced = ReplaceAll(query, "+", " ");
  for (const std::string_view pair : Split(spaced, '&')) {
    const auto [name, value] = Cut(pair, '=');
    if (!name.empty()) parameters[PercentDecode(name)] = PercentDecode(value);
  }
  return parameters;
}

Url Url::Parse(std::string_view text, std::string_view scheme, uint16_t default_port) {
  const std::string prefix = Format("{}://", scheme);
  // The text is not quoted: it may hold a password.
  if (!text.starts_with(prefix)) Fail(Code::kInvalidArgument, "the URL must begin with {}", prefix);
  text.remove_prefix(prefix.size());
  Url url;
  if (const size_t at = text.rfind('@'); at != text.npos) {
    const auto [user, password] = Cut(text.substr(0, at), ':');
    url.user = PercentDecode(user);
    url.password = PercentDecode(password);
    text.remove_prefix(at + 1);
  }
  while (text.ends_with('/')) text.remove_suffix(1);
  const std::string_view authority = Cut(text, '/').first;
  url.endpoint = Endpoint::Parse(authority, default_port);
  url.path = text.substr(authority.size());
  return url;
}

}  // namespace bulkhead
