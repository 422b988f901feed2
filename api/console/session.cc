#include "api/console/session.h"

#include "api/preview.h"
#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead::console {
namespace {

constexpr std::string_view kSessionHeader = "Bulkhead-Session";

// The header's half names the cookie. So stacks on one host keep theirs apart, and a sandbox's page
// cannot hide it behind another of its name.
std::string CookieFor(std::string_view half) {
  return "bulkhead_console_" + Sha256Hex(half).substr(0, 16);
}

std::string_view HeaderHalf(const HttpRequest& request) {
  const Headers& headers = request.head.headers;
  const auto half = headers.Get(kSessionHeader);
  // Another origin's page cannot set the header, since no preflight is granted.
  if (!half || headers.Get("Sec-Fetch-Site").value_or("same-origin") != "same-origin")
    Fail(Code::kPermissionDenied, "only the console's own pages may use its sign-in");
  return *half;
}

std::string SecretOf(const HttpRequest& request) {
  const std::string_view half = HeaderHalf(request);
  const std::string wanted = CookieFor(half);
  for (const std::string_view cookie :
       Split(request.head.headers.Get("Cookie").value_or(""), ';')) {
    if (const auto [name, value] = Cut(Trim(cookie), '='); name == wanted)
      return Format("{}.{}", half, value);
  }
  return "";
}

HttpResponse WithCookie(const System& system, const HttpRequest& request, std::string_view half,
                        std::string_view value, Duration life) {
  HttpResponse response = HttpResponse::Text(200, "");
  response.head.headers.Add(
      "Set-Cookie",
      Format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}", CookieFor(half), value,
             life / 1s, SchemeOf(request, system.config) == "https://" ? "; Secure" : ""));
  response.head.headers.Add("Cache-Control", "no-store");
  return response;
}

}  // namespace

bool HasSession(const HttpRequest& request) {
  return request.head.headers.Get(kSessionHeader).has_value();
}

Task<Caller> AuthenticateSession(System& system, const HttpRequest& request) {
  co_return co_await system.sign_ins.Authenticate(SecretOf(request));
}

Task<HttpResponse> SignIn(System& system, HttpRequest& request) {
  HeaderHalf(request);
  const std::string half = RandomHex(20);
  const std::string cookie = RandomHex(20);
  const std::string ticket = co_await request.ReadBody(256);
  co_await system.sign_ins.Redeem(ticket, Format("{}.{}", half, cookie));
  HttpResponse response = WithCookie(system, request, half, cookie, SignIns::kSessionLife);
  response.body = half;
  co_return response;
}

Task<HttpResponse> SignOut(System& system, HttpRequest& request) {
  co_await system.sign_ins.End(SecretOf(request));
  co_return WithCookie(system, request, HeaderHalf(request), "", 0s);
}

}  // namespace bulkhead::console
