#include "store/blobs/s3/service.h"

#include <google/protobuf/util/time_util.h>

#include "base/async/combinators.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "base/tls/context.h"

namespace bulkhead::s3 {
namespace {

Endpoint ServerAt(const std::string& url, std::string_view setting, bool secure) {
  if (secure || url.starts_with("http://")) {
    const Url parsed = secure ? Url::Parse(url, "https", 443) : Url::Parse(url, "http", 80);
    if (parsed.path.empty() && parsed.user.empty()) return parsed.endpoint;
  }
  Fail(Code::kInvalidArgument, "{} must be https://HOST[:PORT] or http://HOST[:PORT]", setting);
}

}  // namespace

Service::Service(const std::string& url, std::string_view setting, const Path& more_authorities)
    : secure_(url.starts_with("https://")),
      server_(ServerAt(url, setting, secure_)),
      host_(server_.ToString()),
      http_(server_, secure_ ? std::make_shared<TlsClient>(more_authorities) : nullptr) {
  // A proxy may drop the usual port, which would break the signature.
  if (server_.port == (secure_ ? 443 : 80)) host_.erase(host_.rfind(':'));
}

Task<HttpClient::Reply> Service::Fetch(RequestHead head, std::string_view body, Duration limit) {
  try {
    co_return co_await WithDeadline(limit, "a request", http_.Fetch(std::move(head), body));
  } catch (const Error& error) {
    Fail(error.transient() ? error.code() : Code::kUnavailable, "no reply from {}: {}", host_,
         error.what());
  }
}

std::string AwsHost(std::string_view service, std::string_view region) {
  return Format("{}.{}.amazonaws.com{}", service, region, region.starts_with("cn-") ? ".cn" : "");
}

bool IsTransient(int status) { return status >= 500 || status == 408 || status == 429; }

WallTime ParseTime(const std::string& text) {
  google::protobuf::Timestamp time;
  if (!google::protobuf::util::TimeUtil::FromString(text, &time)) {
    Fail(Code::kUnavailable, "a reply has {} where a time should be", Quote(text));
  }
  return FromTimestamp(time);
}

}  // namespace bulkhead::s3
