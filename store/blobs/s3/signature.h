// AWS Signature Version 4, as S3 wants it.
#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "base/http/message.h"

namespace bulkhead::s3 {

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

using Query = std::map<std::string, std::string>;

// In the one spelling that a signature allows.
std::string EncodeQuery(const Query& query);
std::string EncodeTarget(std::string_view path, const Query& query);

// Signs every header that is there, of which Host must be one. The target is from EncodeTarget.
void SignRequest(RequestHead& head, std::string_view body_sha256, const Credentials& credentials,
                 std::string_view region, WallTime now);

}  // namespace bulkhead::s3
