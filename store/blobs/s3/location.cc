#include "store/blobs/s3/location.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"
#include "store/blobs/s3/service.h"
#include "store/blobs/s3/xml.h"

namespace bulkhead::s3 {
namespace {

// From the stores of Alibaba, Tencent and Huawei.
constexpr std::array kPathStyleRefusals = {"SecondLevelDomainForbidden", "PathStyleDomainForbidden",
                                           "VirtualHostDomainRequired"};

// It becomes part of a host's name.
bool IsRegionName(std::string_view text) {
  return !text.empty() && text.size() < 64 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == text.npos;
}

std::string RegionOf(const Config::S3& config, Environment& environment) {
  if (config.has_region()) return config.region();
  for (const char* variable : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (!environment[variable].empty()) return environment[variable];
  }
  return config.region();
}

}  // namespace

Location ConfiguredLocation(const Config::S3& config, Environment environment) {
  // A server of one's own seldom has a name for each bucket, and AWS's certificate covers only one
  // label before its own name.
  const bool safer_in_path =
      !config.endpoint().empty() || config.bucket().find('.') != std::string::npos;
  return {RegionOf(config, environment),
          config.has_path_style() ? config.path_style() : safer_in_path};
}

std::optional<Location> CorrectedLocation(const Config::S3& config, const Location& tried,
                                          const HttpClient::Reply& reply) {
  if (reply.head.status / 100 == 2) return std::nullopt;
  const Xml error = Xml::Parse(reply.body);
  Location better = tried;
  const std::string_view region =
      reply.head.headers.Get("x-amz-bucket-region").value_or(error["Region"].text);
  if (!config.has_region() && IsRegionName(region)) better.region = region;
  if (!config.has_path_style() && std::ranges::count(kPathStyleRefusals, error["Code"].text) > 0) {
    better.path_style = false;
  }
  return better == tried ? std::nullopt : std::optional(better);
}

std::string UrlOf(const Config::S3& config, const Location& location) {
  std::string url =
      config.endpoint().empty() ? "https://" + AwsHost("s3", location.region) : config.endpoint();
  if (const size_t scheme = url.find("://"); !location.path_style && scheme != url.npos) {
    url.insert(scheme + 3, config.bucket() + '.');
  }
  return url;
}

}  // namespace bulkhead::s3
