// An opened secret. It has no formatter and gives its value only to a header or a masker.
#pragma once

#include <string>
#include <vector>

#include "base/http/message.h"
#include "model/egress/host.h"
#include "schemas/secret.pb.h"

namespace bulkhead::gateway {

class Credential {
 public:
  // Throws kInvalidArgument if the contents are not a well-formed secret.
  explicit Credential(SecretContents contents);
  // One header of a rule. Its value is built with the two calls below.
  explicit Credential(std::string header_name) : header_name_(std::move(header_name)) {}
  void AppendText(std::string_view text, bool surely_secret);
  void AppendSecret(const Credential& secret);

  bool IsBoundTo(const egress::Host& host) const;
  bool unbound() const { return contents_.info().unbound(); }
  bool signs_webhooks() const { return contents_.info().signs_webhooks(); }

  const std::string& header_name() const { return header_name_; }
  void InjectInto(Headers& headers) const { headers.Add(header_name_, header_value_); }
  // The value, in each form in which a server is likely to echo it.
  const std::vector<std::string>& spellings() const { return spellings_; }
  // A Standard Webhooks signature of the text: "v1," and then Base64.
  std::string Sign(std::string_view text) const;

 private:
  void Conceal(const std::string& text);

  SecretContents contents_;
  std::vector<egress::Host> hosts_;
  std::string header_name_;
  std::string header_value_;
  std::vector<std::string> spellings_;
};

}  // namespace bulkhead::gateway
