#include "store/blobs/s3/signature.h"

#include <array>
#include <ctime>

#include "base/crypto.h"
#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead::s3 {
namespace {

std::string Stamp(WallTime time) {
  const time_t seconds = std::chrono::system_clock::to_time_t(time);
  tm utc{};
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));
  return text.data();
}

}  // namespace

std::string EncodeQuery(const Query& query) {
  std::vector<std::string> pairs;
  pairs.reserve(query.size());
  for (const auto& [name, value] : query) pairs.push_back(name + '=' + PercentEncode(value));
  return Join(pairs, "&");
}

std::string EncodeTarget(std::string_view path, const Query& query) {
  const std::string encoded = ReplaceAll(PercentEncode(path), "%2F", "/");
  return query.empty() ? encoded : encoded + '?' + EncodeQuery(query);
}

void SignRequest(RequestHead& head, std::string_view body_sha256, const Credentials& credentials,
                 std::string_view region, WallTime now) {
  const std::string stamp = Stamp(now);
  head.headers.Add("x-amz-date", stamp);
  head.headers.Add("x-amz-content-sha256", body_sha256);
  if (!credentials.session_token.empty()) {
    head.headers.Add("x-amz-security-token", credentials.session_token);
  }

  std::map<std::string, std::string_view> sorted;
  for (const auto& [name, value] : head.headers.fields) sorted[ToLower(name)] = value;
  std::string lines;
  std::string names;
  for (const auto& [name, value] : sorted) {
    lines += Format("{}:{}\n", name, value);
    names += names.empty() ? name : ';' + name;
  }
  const auto [path, query] = Cut(head.target, '?');
  const std::string request =
      Format("{}\n{}\n{}\n{}\n{}\n{}", head.method, path, query, lines, names, body_sha256);

  const std::string scope = Format("{}/{}/s3/aws4_request", stamp.substr(0, 8), region);
  std::string key = "AWS4" + credentials.secret_key;
  for (const std::string_view part : Split(scope, '/')) key = HmacSha256(key, part);
  const std::string signature =
      HmacSha256(key, Format("AWS4-HMAC-SHA256\n{}\n{}\n{}", stamp, scope, Sha256Hex(request)));
  head.headers.Add("Authorization",
                   Format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                          credentials.access_key, scope, names, Hex(signature)));
}

}  // namespace bulkhead::s3
