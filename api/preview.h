// Lets a browser into one port of a sandbox, at that port's own host name.
//
// A link has the token in its query. A browser trades that for a cookie, which its pages' assets,
// redirects and WebSockets then carry, and which the guest neither sees nor sets.
#pragma once

#include "base/http/server.h"
#include "schemas/config.pb.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead {

constexpr std::string_view kTokenHeader = "X-Bulkhead-Token";
constexpr const char* kTokenParameter = "bulkhead_token";

// With a seed for access tokens that open only this port.
Sandbox ForPort(Sandbox stored, uint16_t port);

// As the client reached us, such as "https://".
std::string SchemeOf(const HttpRequest& request, const Config& config);
std::string WithoutToken(std::string_view target);

// Those that a request to a port's own host name offers. There are at most a few.
std::vector<std::string> PreviewTokens(const HttpRequest& request);
// For a browser that has opened a good link: the same page, with the token in a cookie.
std::optional<HttpResponse> TradeForCookie(const HttpRequest& request, const std::string& token,
                                           const Config& config);

void RemovePreviewCookie(Headers& request);
bool SetsPreviewCookie(std::string_view set_cookie);

}  // namespace bulkhead
