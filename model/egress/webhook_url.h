#pragma once

#include "model/egress/host.h"

namespace bulkhead::egress {

struct WebhookUrl {
  // Throws kInvalidArgument, without quoting the text: its query may hold a token.
  static WebhookUrl Parse(std::string_view text);

  bool tls;
  Destination to;
  std::string target;  // The path and query.
};

}  // namespace bulkhead::egress
