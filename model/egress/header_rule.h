// Headers for the gateway to set. Their values are sealed as a secret's is, with their tenant and
// hosts, but travel in a policy and so end with it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/egress.pb.h"
#include "schemas/secret.pb.h"

namespace bulkhead::egress {

// A header's value is text with the names of secrets in it.
struct ValuePiece {
  bool operator==(const ValuePiece&) const = default;

  std::string text;
  bool names_secret = false;
};

// What stands for a secret in a value.
std::string Placeholder(std::string_view secret);

// These throw kInvalidArgument, and never quote a value.
std::vector<ValuePiece> SplitHeaderValue(std::string_view value);
HeaderRule SealHeaders(const std::string& tenant, const std::string& host,
                       const std::map<std::string, std::string>& headers,
                       std::string_view public_key);

// Throws kPermissionDenied unless it was sealed to this key, for this tenant and the rule's host.
HeaderContents UnsealHeaders(const std::string& tenant, const HeaderRule& rule,
                             std::string_view private_key);

}  // namespace bulkhead::egress
