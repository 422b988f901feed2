#include "gateway/secrets/credential.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text/base64.h"
#include "base/text/format.h"
#include "base/text/text.h"
#include "model/egress/secret.h"

namespace bulkhead::gateway {
namespace {

// A rule does not say which of its values are secret, and masking "1" or "application/json" would
// ruin replies.
constexpr size_t kShortestConcealed = 8;

bool IsDescriptive(std::string_view header) {
  const std::string name = ToLower(header);
  return name.starts_with("accept") || name.ends_with("-version") || name == "content-type" ||
         name == "cache-control" || name == "user-agent";
}

bool IsAuthorizationScheme(std::string_view word) {
  const std::string scheme = ToLower(word);
  return scheme == "bearer" || scheme == "basic" || scheme == "token";
}

}  // namespace

Credential::Credential(SecretContents contents) : contents_(std::move(contents)) {
  const SecretInfo& info = contents_.info();
  const std::string& value = contents_.value();
  egress::CheckSecret(info, value);
  for (const std::string& host : info.hosts()) hosts_.push_back(egress::Host::Parse(host).value());

  Conceal(value);
  if (!info.basic_user().empty()) {
    const std::string encoded = ToBase64(Format("{}:{}", info.basic_user(), value));
    header_name_ = "Authorization";
    header_value_ = "Basic " + encoded;
    Conceal(encoded.substr(0, encoded.find('=')));
  } else {
    const auto [name, pattern] = Cut(info.header(), ':');
    header_name_ = name;
    header_value_ = ReplaceAll(Trim(pattern), "{}", value);
  }
}

void Credential::AppendText(std::string_view text, bool surely_secret) {
  header_value_ += text;
  // Of "Bearer TOKEN", a server may echo the token alone.
  const std::string_view whole = Trim(text);
  const auto [scheme, token] = Cut(whole, ' ');
  const std::string_view hidden = IsAuthorizationScheme(scheme) ? Trim(token) : whole;
  if (hidden.size() >= (surely_secret ? 1 : kShortestConcealed) && !IsDescriptive(header_name_))
    Conceal(std::string(hidden));
}

void Credential::AppendSecret(const Credential& secret) {
  header_value_ += secret.contents_.value();
  Conceal(secret.contents_.value());
}

void Credential::Conceal(const std::string& text) {
  const std::string json = ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\"");
  for (const std::string& spelling :
       {text, json, ReplaceAll(json, "/", "\\/"), PercentEncode(text)}) {
    if (std::ranges::count(spellings_, spelling) == 0) spellings_.push_back(spelling);
  }
}

bool Credential::IsBoundTo(const egress::Host& host) const {
  return std::ranges::count(hosts_, host) > 0;
}

std::string Credential::Sign(std::string_view text) const {
  return "v1," + ToBase64(HmacSha256(egress::WebhookKey(contents_.value()), text));
}

}  // namespace bulkhead::gateway
