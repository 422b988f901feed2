#include "api/preview.h"

#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr std::string_view kPreviewCookie = "bulkhead_preview";

bool IsPreviewCookie(std::string_view cookie) {
  return Trim(Cut(cookie, '=').first) == kPreviewCookie;
}

// To a browser all sandboxes of a domain are one site, so one's page could use another's cookie.
// It may link to that one. The ports of one sandbox may use each other.
bool IsFromAnotherSite(const Headers& request) {
  const auto sandbox_at = [](std::string_view url) {
    const std::string_view host =
        Cut(url.substr(url.find("//") == url.npos ? 0 : url.find("//") + 2), '/').first;
    return ToLower(Cut(host, '-').second);
  };
  const std::string own = sandbox_at(request.Get("Host").value_or(""));
  if (const auto origin = request.Get("Origin")) return sandbox_at(*origin) != own;
  return request.Get("Sec-Fetch-Site") == "same-site" &&
         request.Get("Sec-Fetch-Dest") != "document" &&
         sandbox_at(request.Get("Referer").value_or("")) != own;
}

}  // namespace

Sandbox ForPort(Sandbox stored, uint16_t port) {
  const std::string& seed = stored.access_token();
  stored.set_access_token(
      Format("{}.{}", Cut(seed, '.').first, Sha256Hex(Format("{} {}", seed, port))));
  return stored;
}

std::string SchemeOf(const HttpRequest& request, const Config& config) {
  const bool secure = !config.api().tls_certificate().empty() ||
                      request.head.headers.Get("X-Forwarded-Proto") == "https";
  return secure ? "https://" : "http://";
}

std::string WithoutToken(std::string_view target) {
  const auto [path, query] = Cut(target, '?');
  std::vector<std::string_view> parameters = Split(query, '&');
  std::erase_if(parameters, [](std::string_view each) {
    return each.empty() || PercentDecode(Cut(each, '=').first) == kTokenParameter;
  });
  return Format("{}{}{}", path, parameters.empty() ? "" : "?", Join(parameters, "&"));
}

std::vector<std::string> PreviewTokens(const HttpRequest& request) {
  std::vector<std::string> tokens;
  if (request.query.contains(kTokenParameter)) tokens.push_back(request.query.at(kTokenParameter));
  if (const auto header = request.head.headers.Get(kTokenHeader)) tokens.emplace_back(*header);
  if (IsFromAnotherSite(request.head.headers)) return tokens;
  // A sibling's page may have set another by the same name, for the whole domain.
  for (const std::string_view cookie :
       Split(request.head.headers.Get("Cookie").value_or(""), ';')) {
    if (IsPreviewCookie(cookie) && tokens.size() < 4)
      tokens.emplace_back(Trim(Cut(cookie, '=').second));
  }
  return tokens;
}

std::optional<HttpResponse> TradeForCookie(const HttpRequest& request, const std::string& token,
                                           const Config& config) {
  const Headers& headers = request.head.headers;
  if (!request.query.contains(kTokenParameter) || request.head.method != "GET" ||
      headers.Get("Accept").value_or("").find("text/html") == std::string_view::npos)
    return std::nullopt;
  const std::string scheme = SchemeOf(request, config);
  HttpResponse response = HttpResponse::Text(303, "");
  response.head.headers.Add("Location", Format("{}{}{}", scheme, headers.Get("Host").value_or(""),
                                               WithoutToken(request.head.target)));
  response.head.headers.Add("Set-Cookie",
                            Format("{}={}; Path=/; HttpOnly; SameSite=Lax{}", kPreviewCookie, token,
                                   scheme == "https://" ? "; Secure" : ""));
  response.head.headers.Add("Cache-Control", "no-store");
  return response;
}

void RemovePreviewCookie(Headers& request) {
  for (auto& [name, value] : request.fields) {
    if (!EqualsIgnoringCase(name, "Cookie")) continue;
    std::vector<std::string_view> cookies = Split(value, ';');
    if (std::erase_if(cookies, IsPreviewCookie) > 0) value = std::string(Trim(Join(cookies, ";")));
  }
  std::erase_if(request.fields, [](const auto& field) {
    return EqualsIgnoringCase(field.first, "Cookie") && field.second.empty();
  });
}

bool SetsPreviewCookie(std::string_view set_cookie) { return IsPreviewCookie(set_cookie); }

}  // namespace bulkhead
