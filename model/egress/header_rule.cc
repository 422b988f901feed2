#include "model/egress/header_rule.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "model/egress/secret.h"

namespace bulkhead::egress {
namespace {

constexpr std::string_view kPlaceholderStart = "${e2b.";
constexpr std::string_view kSecretPlaceholderStart = "${e2b.secrets.";
// Every reply from the host is searched for each.
constexpr size_t kMaxValuePieces = 32;

void CheckHeaders(const HeaderContents& contents) {
  size_t pieces = 0;
  for (const auto& [name, value] : contents.headers()) {
    CheckSecretHeader(name, value);
    pieces += std::max<size_t>(SplitHeaderValue(value).size(), 1);
  }
  if (pieces > kMaxValuePieces) {
    Fail(Code::kInvalidArgument, "the headers for {} have over {} values and secrets in them",
         Quote(contents.host()), kMaxValuePieces);
  }
}

}  // namespace

std::string Placeholder(std::string_view secret) {
  return Format("{}{}}}", kSecretPlaceholderStart, secret);
}

std::vector<ValuePiece> SplitHeaderValue(std::string_view value) {
  std::vector<ValuePiece> pieces;
  while (!value.empty()) {
    const size_t text_size = std::min(value.find(kPlaceholderStart), value.size());
    if (text_size > 0) {
      pieces.push_back({std::string(value.substr(0, text_size))});
      value.remove_prefix(text_size);
      continue;
    }
    if (!value.starts_with(kSecretPlaceholderStart) || value.find('}') == value.npos) {
      Fail(Code::kInvalidArgument, "the only placeholder that a header may hold is {}",
           Placeholder("NAME"));
    }
    const auto [name, rest] = Cut(value.substr(kSecretPlaceholderStart.size()), '}');
    CheckSecretName(name);
    pieces.push_back({ToLower(name), /*names_secret=*/true});
    value = rest;
  }
  return pieces;
}

HeaderRule SealHeaders(const std::string& tenant, const std::string& host,
                       const std::map<std::string, std::string>& headers,
                       std::string_view public_key) {
  HeaderContents contents;
  contents.set_tenant(tenant);
  contents.set_host(host);
  contents.mutable_headers()->insert(headers.begin(), headers.end());
  CheckHeaders(contents);
  HeaderRule rule;
  rule.set_host(host);
  for (const auto& [name, value] : headers) rule.add_names(name);
  rule.set_sealed(SealBytes(contents.SerializeAsString(), public_key));
  return rule;
}

HeaderContents UnsealHeaders(const std::string& tenant, const HeaderRule& rule,
                             std::string_view private_key) {
  HeaderContents contents;
  if (!contents.ParseFromString(UnsealBytes(rule.sealed(), private_key).value_or("")) ||
      contents.tenant() != tenant || contents.host() != rule.host()) {
    Fail(Code::kPermissionDenied, "the headers for {} were sealed for someone else; set them again",
         Quote(rule.host()));
  }
  CheckHeaders(contents);  // Anyone can seal.
  return contents;
}

}  // namespace bulkhead::egress
