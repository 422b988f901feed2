#include "model/egress/webhook_url.h"

#include <algorithm>

#include "base/error.h"

namespace bulkhead::egress {

WebhookUrl WebhookUrl::Parse(std::string_view text) {
  const bool tls = text.starts_with("https://");
  const auto is_plain = [](char c) { return c > ' ' && c < 0x7f && c != '#'; };
  if ((tls || text.starts_with("http://")) && text.size() <= 2048 &&
      std::ranges::all_of(text, is_plain)) {
    text.remove_prefix(tls ? 8 : 7);
    const std::string_view authority = text.substr(0, text.find_first_of("/?"));
    const std::string_view rest = text.substr(authority.size());
    if (const auto to = Destination::Parse(authority, tls ? 443 : 80); to && !to->host.address()) {
      return {tls, *to, Format("{}{}", rest.starts_with('/') ? "" : "/", rest)};
    }
  }
  Fail(Code::kInvalidArgument,
       "a webhook's URL looks like https://hooks.example.com/path: with a host's name, in ASCII, "
       "and without a password or a fragment");
}

}  // namespace bulkhead::egress
