#include "api/guest_content.h"

#include <span>

#include "api/client/sandbox_tokens.h"
#include "api/preview.h"
#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

using namespace std::string_view_literals;

// These reach other hosts of the domain, or command a proxy in front of the api.
constexpr std::array kBeyondTheOrigin = {"clear-site-data"sv,
                                         "proxy-authenticate"sv,
                                         "sec-session-registration"sv,
                                         "secure-session-registration"sv,
                                         "set-cookie2"sv,
                                         "x-accel-expires"sv,
                                         "x-accel-redirect"sv,
                                         "x-lighttpd-send-file"sv,
                                         "x-sendfile"sv};

// A browser applies these to the whole origin, or lets them use its credentials.
constexpr std::array kForTheWholeOrigin = {"accept-ch"sv,
                                           "access-control-allow-credentials"sv,
                                           "alt-svc"sv,
                                           "attribution-reporting-register-source"sv,
                                           "attribution-reporting-register-trigger"sv,
                                           "critical-ch"sv,
                                           "expect-ct"sv,
                                           "nel"sv,
                                           "observe-browsing-topics"sv,
                                           "origin-agent-cluster"sv,
                                           "public-key-pins"sv,
                                           "public-key-pins-report-only"sv,
                                           "report-to"sv,
                                           "reporting-endpoints"sv,
                                           "service-worker-allowed"sv,
                                           "set-cookie"sv,
                                           "set-login"sv,
                                           "shared-storage-write"sv,
                                           "strict-transport-security"sv,
                                           "use-as-dictionary"sv,
                                           "www-authenticate"sv};

void RemoveEach(Headers& headers, std::span<const std::string_view> names) {
  for (const std::string_view name : names) headers.Remove(name);
}

// Which leaves the cookie to the host that set it.
std::string WithoutDomain(std::string_view cookie) {
  std::vector<std::string_view> parts = Split(cookie, ';');
  const auto is_domain = [](std::string_view attribute) {
    return EqualsIgnoringCase(Trim(Cut(attribute, '=').first), "Domain");
  };
  parts.erase(std::remove_if(parts.begin() + 1, parts.end(), is_domain), parts.end());
  return Join(parts, ";");
}

}  // namespace

void RemoveCredentials(Headers& request, const Tenant& tenant, std::string_view admin_key) {
  const auto is_ours = [&](std::string_view text) {
    const std::string key = FromE2bKey(Trim(text));
    return key.starts_with("bh_") || (!key.empty() && EqualInConstantTime(key, admin_key));
  };
  std::erase_if(request.fields, [&](const auto& field) {
    const std::string name = ToLower(field.first);
    if (name == "authorization") return is_ours(Cut(field.second, ' ').second);
    if (name == "x-api-key") return is_ours(field.second);
    if (name == "x-access-token") return TenantOfToken(field.second) == tenant;
    return name == "x-bulkhead-token" || name == "e2b-traffic-access-token" ||
           name == "proxy-authorization";
  });
  RemovePreviewCookie(request);
}

void ConfineRequest(Headers& request, PageOrigin origin) {
  if (origin == PageOrigin::kApi)
    RemoveEach(request, std::array{"cookie"sv, "cookie2"sv, "referer"sv});
}

void ConfineReply(Headers& reply, PageOrigin origin) {
  RemoveEach(reply, kBeyondTheOrigin);
  if (origin == PageOrigin::kOwn) {
    std::erase_if(reply.fields, [](const auto& field) {
      return EqualsIgnoringCase(field.first, "Set-Cookie") && SetsPreviewCookie(field.second);
    });
    for (auto& [name, value] : reply.fields) {
      if (EqualsIgnoringCase(name, "Set-Cookie")) value = WithoutDomain(value);
    }
    return;
  }
  RemoveEach(reply, kForTheWholeOrigin);
  // A page must satisfy every policy that it comes with, so the guest's own cannot loosen this one.
  reply.Add("Content-Security-Policy",
            "sandbox allow-downloads allow-forms allow-modals allow-popups allow-scripts");
  reply.Remove("Referrer-Policy");
  reply.Add("Referrer-Policy", "no-referrer");  // Its URL may hold a token.
  // No cache may take it for the api's own reply, or for another sandbox's.
  reply.Add("Vary", "E2b-Sandbox-Id, E2b-Sandbox-Port");
}

Headers DownloadHeaders() {
  return {{{"Content-Type", "application/octet-stream"},
           {"X-Content-Type-Options", "nosniff"},
           {"Content-Security-Policy", "sandbox; default-src 'none'"}}};
}

}  // namespace bulkhead
