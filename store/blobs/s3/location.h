// Where a bucket is, and how requests name it. What the config leaves open is guessed at first, and
// then taken from S3's own refusals.
#pragma once

#include <optional>

#include "base/http/client.h"
#include "base/io/process.h"
#include "schemas/config.pb.h"

namespace bulkhead::s3 {

struct Location {
  bool operator==(const Location&) const = default;

  std::string region;
  bool path_style = false;  // HOST/BUCKET/KEY, rather than BUCKET.HOST/KEY.
};

Location ConfiguredLocation(const Config::S3& config, Environment environment);
// Where to ask instead, if the reply to a request at `tried` says so and the config does not
// forbid.
std::optional<Location> CorrectedLocation(const Config::S3& config, const Location& tried,
                                          const HttpClient::Reply& reply);
std::string UrlOf(const Config::S3& config, const Location& location);

}  // namespace bulkhead::s3
