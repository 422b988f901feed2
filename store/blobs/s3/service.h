// One of AWS's services, or a stand-in for it, at a URL.
#pragma once

#include "base/clock.h"
#include "base/http/client.h"

namespace bulkhead::s3 {

class Service {
 public:
  // `setting` is where the URL came from.
  Service(const std::string& url, std::string_view setting, const Path& more_authorities);

  const Endpoint& server() const { return server_; }
  // For the Host header.
  const std::string& host() const { return host_; }
  // Whatever keeps a reply from coming is a transient error.
  Task<HttpClient::Reply> Fetch(RequestHead head, std::string_view body, Duration limit);

 private:
  bool secure_;
  Endpoint server_;
  std::string host_;
  HttpClient http_;
};

// The name of a service such as "s3" at AWS itself.
std::string AwsHost(std::string_view service, std::string_view region);
// Whether a reply's status says to try again.
bool IsTransient(int status);
// A time in a reply, in RFC 3339; kUnavailable if it is none.
WallTime ParseTime(const std::string& text);

}  // namespace bulkhead::s3
