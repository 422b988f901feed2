#include "gateway/http/inspect.h"

#include <openssl/sha.h>

#include <algorithm>

#include "base/text/base64.h"
#include "base/text/text.h"
#include "gateway/policy/refusal.h"

namespace bulkhead::gateway {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxHeaders = 256;

constexpr std::array kHopByHop = {"connection"sv,
                                  "keep-alive"sv,
                                  "proxy-connection"sv,
                                  "proxy-authenticate"sv,
                                  "proxy-authorization"sv,
                                  "te"sv,
                                  "trailer"sv,
                                  "transfer-encoding"sv,
                                  "upgrade"sv,
                                  "http2-settings"sv,
                                  "expect"sv,
                                  "alt-svc"sv};

// With these a request could be taken for another method, host or path than the policy saw.
constexpr std::array kOverrides = {"x-http-method-override"sv,
                                   "x-http-method"sv,
                                   "x-method-override"sv,
                                   "x-forwarded-host"sv,
                                   "x-forwarded-server"sv,
                                   "x-http-host-override"sv,
                                   "x-host"sv,
                                   "forwarded"sv,
                                   "x-original-url"sv,
                                   "x-rewrite-url"sv};

constexpr std::array kCredentialHeaders = {
    "authorization"sv, "cookie"sv,         "x-api-key"sv,           "api-key"sv,
    "apikey"sv,        "x-goog-api-key"sv, "x-auth-token"sv,        "x-access-token"sv,
    "private-token"sv, "job-token"sv,      "x-amz-security-token"sv};

constexpr std::array kCredentialParameters = {"key"sv,          "api-key"sv,    "apikey"sv,
                                              "access-token"sv, "auth-token"sv, "private-token"sv,
                                              "oauth-token"sv,  "token"sv,      "client-secret"sv};

// A range could cut an echo in two, and the others could compress it.
constexpr std::array kObscuringHeaders = {"range"sv, "if-range"sv, "accept-encoding"sv,
                                          "grpc-accept-encoding"sv, "sec-websocket-extensions"sv};

// Many servers cannot tell an underscore from a hyphen.
bool SameName(std::string_view a, std::string_view b) {
  const auto fold = [](char c) {
    return c == '_' ? '-' : c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c;
  };
  return std::ranges::equal(a, b, {}, fold, fold);
}

bool IsAmong(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view other) { return SameName(name, other); });
}

void RemoveAll(Headers& headers, std::span<const std::string_view> names) {
  std::erase_if(headers.fields, [&](const auto& field) { return IsAmong(field.first, names); });
}

// Refuses a header that is there twice, since servers differ over which one counts.
std::optional<std::string_view> Single(const Headers& headers, std::string_view name) {
  std::optional<std::string_view> found;
  for (const auto& [field, value] : headers.fields) {
    if (!SameName(field, name)) continue;
    if (found || field.find('_') != field.npos) {
      Refuse(AuditEvent::MALFORMED, "the header {} is repeated or misspelt", name);
    }
    found = value;
  }
  return found;
}

void RemoveHopByHop(Headers& headers) {
  const std::string named(headers.Get("Connection").value_or(""));
  RemoveAll(headers, kHopByHop);
  if (named.empty()) return;
  for (const std::string_view name : Split(named, ',')) {
    if (!SameName(Trim(name), "content-length")) headers.Remove(Trim(name));
  }
}

void RequireSameDestination(std::string_view authority, const Destination& to) {
  const std::optional<Destination> named = Destination::Parse(authority, to.port);
  if (!named) Refuse(AuditEvent::MALFORMED, "the request does not name a valid host");
  if (*named == to) return;
  Refuse(AuditEvent::FRONTING, "a request for {} was sent on a connection to {}", named->ToString(),
         to.ToString());
}

void NormalizeTarget(std::string& target, const Destination& to, bool tls) {
  const std::string_view scheme = tls ? "https://" : "http://";
  if (EqualsIgnoringCase(std::string_view(target).substr(0, scheme.size()), scheme)) {
    const size_t end = std::min(target.find_first_of("/?", scheme.size()), target.size());
    RequireSameDestination(std::string_view(target).substr(0, end).substr(scheme.size()), to);
    target.erase(0, end);
    if (!target.starts_with('/')) target.insert(0, "/");
  }
  const auto is_stray = [](unsigned char c) { return c <= ' ' || c == 0x7f || c == '#'; };
  if (!target.starts_with('/') || std::ranges::any_of(target, is_stray)) {
    Refuse(AuditEvent::MALFORMED, "the request's target is not a path");
  }
}

void RequireClearFraming(const RequestHead& head, bool has_body) {
  const auto length = Single(head.headers, "Content-Length");
  const auto coding = Single(head.headers, "Transfer-Encoding");
  const auto size = ParseNumber<uint64_t>(length.value_or("0"));
  if (!size || (*size > 0 && !has_body) ||
      (coding && (length || head.version != 11 || !EqualsIgnoringCase(*coding, "chunked")))) {
    Refuse(AuditEvent::MALFORMED, "the length of the request's body is ambiguous");
  }
}

bool AsksForWebSocket(const Headers& headers) {
  return EqualsIgnoringCase(headers.Get("Upgrade").value_or(""), "websocket");
}

void AddWebSocketUpgrade(Headers& headers) {
  headers.Add("Connection", "Upgrade");
  headers.Add("Upgrade", "websocket");
}

bool IsCredentialParameter(std::string_view parameter) {
  const std::string_view name = Cut(parameter, '=').first;
  try {
    return IsAmong(PercentDecode(name), kCredentialParameters);
  } catch (const Error&) {
    return false;
  }
}

std::string WithoutCredentialParameters(std::string_view target) {
  const auto [path, query] = Cut(target, '?');
  std::vector<std::string_view> parameters = Split(query, '&');
  const auto holds_one = [](std::string_view parameter) {
    return std::ranges::any_of(Split(parameter, ';'), IsCredentialParameter);
  };
  if (std::erase_if(parameters, holds_one) == 0) return std::string(target);
  return Format("{}{}{}", path, parameters.empty() ? "" : "?", Join(parameters, "&"));
}

void RemoveOwnCredentials(RequestHead& head) {
  RemoveAll(head.headers, kCredentialHeaders);
  head.target = WithoutCredentialParameters(head.target);
}

void AskForClearReply(Headers& headers) {
  const bool grpc = headers.Get("grpc-accept-encoding").has_value();
  RemoveAll(headers, kObscuringHeaders);
  headers.Add("Accept-Encoding", "identity");
  if (grpc) headers.Add("grpc-accept-encoding", "identity");
}

void RemoveHeaderOf(const Credential& credential, Headers& headers) {
  RemoveAll(headers, std::array<std::string_view, 1>{credential.header_name()});
}

}  // namespace

RequestLine InspectRequest(RequestHead& head, bool has_body, const Destination& to, bool tls) {
  if (!egress::IsMethod(head.method)) Refuse(AuditEvent::MALFORMED, "the method is malformed");
  if (IsAmong(head.method, std::array{"CONNECT"sv, "TRACE"sv, "TRACK"sv})) {
    Refuse(AuditEvent::FORBIDDEN_METHOD, "the gateway never forwards {}", head.method);
  }
  Headers& headers = head.headers;
  if (headers.fields.size() > kMaxHeaders) Refuse(AuditEvent::MALFORMED, "too many headers");
  const std::optional<std::string_view> host = Single(headers, "Host");
  if (host || head.version != 10) RequireSameDestination(host.value_or(""), to);
  NormalizeTarget(head.target, to, tls);
  RequireClearFraming(head, has_body);
  const bool websocket = AsksForWebSocket(headers);
  const bool takes_trailers = head.version == 20 && headers.Get("TE");

  // Any other upgrade, such as h2c, is declined by leaving it out.
  RemoveHopByHop(headers);
  RemoveAll(headers, kOverrides);
  headers.Remove("Host");
  headers.fields.emplace(headers.fields.begin(), "Host", to.ToString(tls ? 443 : 80));
  if (takes_trailers) headers.Add("te", "trailers");
  if (!has_body && head.method.starts_with('P') && !headers.Get("Content-Length")) {
    headers.Add("Content-Length", "0");
  }
  if (websocket) {
    if (head.method != "GET" || has_body || !Single(headers, "Sec-WebSocket-Key")) {
      Refuse(AuditEvent::MALFORMED, "the WebSocket handshake is malformed");
    }
    AddWebSocketUpgrade(headers);
  }
  return {head.method, std::string(Cut(head.target, '?').first), websocket};
}

bool IsCredentialHeader(std::string_view name) { return IsAmong(name, kCredentialHeaders); }

void StripForSecrets(RequestHead& head, const Credentials& credentials) {
  RemoveOwnCredentials(head);
  AskForClearReply(head.headers);
  for (const auto& credential : credentials) RemoveHeaderOf(*credential, head.headers);
}

void StripForRuleHeaders(RequestHead& head, const Credentials& headers) {
  for (const auto& header : headers) {
    if (IsCredentialHeader(header->header_name())) RemoveOwnCredentials(head);
    if (!header->spellings().empty()) AskForClearReply(head.headers);
  }
  for (const auto& header : headers) RemoveHeaderOf(*header, head.headers);
}

void InspectResponse(ResponseHead& head, std::optional<std::string_view> websocket_key) {
  Headers& headers = head.headers;
  if (headers.fields.size() > kMaxHeaders) Refuse(AuditEvent::UNSAFE_REPLY, "too many headers");
  const bool upgrades = head.status == 101;
  if (upgrades && !(websocket_key && AsksForWebSocket(headers) &&
                    headers.Get("Sec-WebSocket-Accept") == WebSocketAccept(*websocket_key))) {
    Refuse(AuditEvent::UNSAFE_REPLY, "the origin switched to a protocol that was not asked for");
  }
  for (const auto& [name, value] : headers.fields) {
    if (SameName(name, "Transfer-Encoding") && !EqualsIgnoringCase(value, "chunked")) {
      Refuse(AuditEvent::UNSAFE_REPLY, "the origin used an unknown transfer coding");
    }
  }
  RemoveHopByHop(headers);
  if (upgrades) AddWebSocketUpgrade(headers);
}

std::string WebSocketAccept(std::string_view key) {
  const std::string text = Format("{}258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return ToBase64(digest);
}

}  // namespace bulkhead::gateway
