// The parts of an HTTP message, and of a URL.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/socket.h"

namespace bulkhead {

// In order, and looked up without regard to case.
struct Headers {
  std::optional<std::string_view> Get(std::string_view name) const;
  void Add(std::string_view name, std::string_view value) { fields.emplace_back(name, value); }
  void Remove(std::string_view name);

  std::vector<std::pair<std::string, std::string>> fields;
};

struct RequestHead {
  std::string method;
  std::string target;
  Headers headers;
  int version = 11;
};

struct ResponseHead {
  int status = 200;
  Headers headers;
};

// These refuse a line break in any part, so that nobody's text can become a header.
std::string Serialize(const RequestHead& head);
std::string Serialize(const ResponseHead& head);
// One chunk of a chunked body; the empty one ends it.
std::string HttpChunk(std::string_view data);

std::string PercentEncode(std::string_view text);
std::string PercentDecode(std::string_view text);
std::map<std::string, std::string> ParseQuery(std::string_view query);

// scheme://[user[:password]@]host[:port][/path]
struct Url {
  static Url Parse(std::string_view text, std::string_view scheme, uint16_t default_port);

  std::string user;
  std::string password;
  Endpoint endpoint;
  std::string path;  // Without a slash at the end.
};

}  // namespace bulkhead
